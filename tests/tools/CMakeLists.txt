# Tests that use the command, the examples, the benchmarks and the installed tree as a user would.

find_program(PLAIT_PYTHON python3)
if(NOT PLAIT_PYTHON)
    add_test(NAME tools COMMAND sh -c "echo 'needs python3'; test \"$CI\" != true && exit 77")
    set_tests_properties(tools PROPERTIES SKIP_RETURN_CODE 77)
    return()
endif()

add_library(damage MODULE damage.c)
target_include_directories(damage PRIVATE ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(damage PRIVATE ${CMAKE_DL_LIBS})

set(environment
    TEST_BUILD=${PROJECT_BINARY_DIR}
    TEST_CMAKE=${CMAKE_COMMAND}
    TEST_COMPILER=${CMAKE_C_COMPILER}
    TEST_DAMAGE=$<TARGET_FILE:damage>
    TEST_LIBDIR=${CMAKE_INSTALL_LIBDIR}
    TEST_SANITIZE=${PLAIT_SANITIZE}
    TEST_VERSION=${PROJECT_VERSION})

# Packages are made without sanitizers, and their test compiles the library once more.
set(names arguments commands docs info perf ranks remote failures run programs examples install manual)
if(NOT PLAIT_SANITIZE)
    list(APPEND names package)
endif()
foreach(name ${names})
    add_test(NAME tools.${name} COMMAND ${PLAIT_PYTHON} -B -m unittest -v test_${name}
             WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
    set_tests_properties(tools.${name} PROPERTIES ENVIRONMENT "${environment}" TIMEOUT 300)
endforeach()
if(NOT PLAIT_SANITIZE)
    set_tests_properties(tools.package PROPERTIES TIMEOUT 900)
endif()

# It skips, even in CI, in any build but the kind that the ceilings were counted with.
find_program(PLAIT_VALGRIND valgrind)
if(TARGET bench_instructions_ucp AND NOT PLAIT_SANITIZE AND (PLAIT_VALGRIND OR "$ENV{CI}"))
    add_test(NAME tools.instructions COMMAND ${PLAIT_PYTHON} -B
             ${PROJECT_SOURCE_DIR}/bench/instructions.py --check --build ${PROJECT_BINARY_DIR})
    set_tests_properties(tools.instructions PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 600)
endif()
