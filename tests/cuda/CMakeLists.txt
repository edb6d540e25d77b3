# CUDA without a GPU: the real code against a double of the driver's library. At the end are the
# tests for a real one.

find_package(Threads REQUIRED)
set(inside ${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR}/tools/plait ${PROJECT_SOURCE_DIR}/tests)

add_library(cuda_double_objects OBJECT double/contexts.c double/memory.c double/streams.c)
set_target_properties(cuda_double_objects PROPERTIES POSITION_INDEPENDENT_CODE ON)
target_include_directories(cuda_double_objects PUBLIC ${inside})

# Each is a libcuda.so.1 in a folder of its own, where no other program finds it.
foreach(name double old)
    set(symbols ${CMAKE_CURRENT_SOURCE_DIR}/double/${name}.map)
    add_library(cuda_${name} SHARED $<TARGET_OBJECTS:cuda_double_objects>)
    set_target_properties(cuda_${name} PROPERTIES OUTPUT_NAME cuda SOVERSION 1 LINK_DEPENDS ${symbols}
                          LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/${name})
    target_link_options(cuda_${name} PRIVATE LINKER:--version-script=${symbols})
    target_link_libraries(cuda_${name} PRIVATE Threads::Threads)
endforeach()
string(JOIN : search_path ${CMAKE_CURRENT_BINARY_DIR}/double $ENV{LD_LIBRARY_PATH})
set(on_the_double LD_LIBRARY_PATH=${search_path} CUDA_VISIBLE_DEVICES=0,1)

function(add_cuda_test name)
    add_executable(test_cuda_${name} ${name}.c)
    target_include_directories(test_cuda_${name} PRIVATE ${inside})
    target_link_libraries(test_cuda_${name} PRIVATE ${ARGN} cmocka)
    add_test(NAME cuda.${name} COMMAND test_cuda_${name})
    set_tests_properties(cuda.${name} PROPERTIES LABELS cuda TIMEOUT 120
                         ENVIRONMENT "${on_the_double}")
endfunction()

add_library(cuda_rig STATIC rig.c)
target_include_directories(cuda_rig PRIVATE ${inside})
target_link_libraries(cuda_rig PUBLIC plait_static cuda_double cmocka Threads::Threads)

add_cuda_test(kind cuda_rig)
add_cuda_test(sharing cuda_rig)
add_cuda_test(loading plait_static plait_gpu)
add_dependencies(test_cuda_loading cuda_double cuda_old)
target_compile_definitions(test_cuda_loading PRIVATE OLD_DRIVER="$<TARGET_FILE:cuda_old>")

file(GLOB toolkits /usr/local/cuda-*/include)
find_path(PLAIT_CUDA_HEADERS cuda.h HINTS ENV CUDA_HOME ENV CUDA_PATH PATH_SUFFIXES include
          PATHS /usr/local/cuda/include ${toolkits})
if(EXISTS ${PLAIT_CUDA_HEADERS}/cuda.h)
    file(STRINGS ${PLAIT_CUDA_HEADERS}/cuda.h recent_cuda REGEX "CUDAAPI cuCtxGetId")
endif()
if(recent_cuda)
    add_cuda_test(declarations)
    target_include_directories(test_cuda_declarations SYSTEM PRIVATE ${PLAIT_CUDA_HEADERS})
    target_compile_definitions(test_cuda_declarations PRIVATE HAS_CUDA_H)
else()
    message(STATUS "Not checking Plait's declarations against cuda.h, of CUDA 12.0 or later")
    # The linter needs to know how the file is compiled.
    add_library(cuda_declarations OBJECT EXCLUDE_FROM_ALL declarations.c)
    target_include_directories(cuda_declarations PRIVATE ${inside})
    target_link_libraries(cuda_declarations PRIVATE cmocka)
endif()

add_executable(test_cuda_probe probe.c)
target_link_libraries(test_cuda_probe PRIVATE plait_gpu test_support)

add_executable(test_kinds_cuda transfers.c $<TARGET_OBJECTS:plait_objects>)
target_include_directories(test_kinds_cuda PRIVATE ${inside})
target_link_libraries(test_kinds_cuda PRIVATE test_blocks cuda_double)

if(TARGET test_ucp_pair)
    add_executable(test_kinds_dropin dropin.c)
    target_link_libraries(test_kinds_dropin PRIVATE test_ucp_pair plait_gpu)
endif()

# The tests that take any driver, beside the suite of memory kinds.
function(add_driver_tests)
    if(TARGET test_kinds_dropin)
        foreach(transport self shm tcp)
            add_kind_test(dropin.${transport} cuda dropin ${transport})
        endforeach()
    endif()
    if(PLAIT_PYTHON)
        add_test(NAME ${prefix}.perf ${only_in} COMMAND ${PLAIT_PYTHON} -B -m unittest -v test_memory
                 WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
        list(APPEND environment TEST_BUILD=${PROJECT_BINARY_DIR}
             PYTHONPATH=${PROJECT_SOURCE_DIR}/tests/tools)
        set_tests_properties(${prefix}.perf PROPERTIES LABELS ${label} TIMEOUT 600
                             ENVIRONMENT "${environment}")
    endif()
endfunction()

set(prefix cuda)
set(label cuda)
set(environment ${on_the_double})
add_driver_tests()
add_kind_test(transfers.shm cuda cuda shm)
add_kind_test(transfers.tcp4 cuda cuda tcp4)
add_kind_test(buffers.shm cuda buffers shm)

# These are for `make test-cuda`. Elsewhere ctest does not see them.
set(only_in CONFIGURATIONS gpu)
set(prefix gpu)
set(label gpu)
set(environment "")
add_custom_target(gpu_tests DEPENDS plait_cli test_cuda_probe)
add_driver_tests()
add_kind_suite(cuda gpu gpu)
