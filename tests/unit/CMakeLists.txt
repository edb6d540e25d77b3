# Tests of the library's parts from the inside, and of the rules that its source keeps.

set(names admission base bounds channel copy key keyless layout match parts reduce ring route
          setbacks target)
if(PLAIT_HAS_VERBS)
    list(APPEND names cards landing)
endif()
foreach(name ${names})
    add_executable(test_unit_${name} ${name}.c)
    target_include_directories(test_unit_${name} PRIVATE ${PROJECT_SOURCE_DIR}/src)
    target_compile_options(test_unit_${name} PRIVATE -fno-strict-aliasing)
    target_link_libraries(test_unit_${name} PRIVATE plait_static cmocka)
    add_test(NAME unit.${name} COMMAND test_unit_${name})
    set_tests_properties(unit.${name} PROPERTIES LABELS unit TIMEOUT 120)
endforeach()

# The library as it is built without libsodium's header.
if(PLAIT_HAS_SODIUM)
    target_sources(test_unit_keyless PRIVATE $<TARGET_OBJECTS:plait_no_sodium>)
endif()

target_link_libraries(test_unit_reduce PRIVATE m)
target_link_options(test_unit_setbacks PRIVATE LINKER:--wrap=pl_sys_socket,--wrap=pl_sys_send
                                               LINKER:--wrap=dladdr1)

add_library(test_puppet OBJECT puppet.c)
target_include_directories(test_puppet PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_compile_options(test_puppet PRIVATE -fno-strict-aliasing)
target_link_libraries(test_puppet PRIVATE plait_static)
target_link_libraries(test_unit_admission PRIVATE test_puppet)
target_link_libraries(test_unit_bounds PRIVATE test_puppet)
target_link_libraries(test_unit_channel PRIVATE test_puppet)
target_link_libraries(test_unit_parts PRIVATE test_puppet)
target_link_libraries(test_unit_target PRIVATE test_puppet)

find_package(Python3 REQUIRED COMPONENTS Interpreter)
add_test(NAME unit.source COMMAND ${Python3_EXECUTABLE} -B ${CMAKE_CURRENT_SOURCE_DIR}/source.py
                                  ${PROJECT_SOURCE_DIR} ${PROJECT_BINARY_DIR}
                                  ${CMAKE_CROSSCOMPILING_EMULATOR})
set_tests_properties(unit.source PROPERTIES LABELS unit TIMEOUT 120)
add_test(NAME unit.headers COMMAND ${Python3_EXECUTABLE} -B ${CMAKE_CURRENT_SOURCE_DIR}/headers.py
                                   ${PROJECT_SOURCE_DIR})
set_tests_properties(unit.headers PROPERTIES LABELS unit TIMEOUT 300)
