# Tests that hold this tree to the records of earlier releases (docs/compatibility.md).

find_package(Python3 REQUIRED COMPONENTS Interpreter)

add_executable(test_conversation conversation.c)
target_link_libraries(test_conversation PRIVATE sim_kernel)
target_link_options(test_conversation PRIVATE LINKER:--wrap=pl_sys_receive)

set(environment
    PYTHONPATH=${PROJECT_SOURCE_DIR}/tests/tools:${PROJECT_SOURCE_DIR}/bench
    TEST_BUILD=${PROJECT_BINARY_DIR}
    TEST_CMAKE=${CMAKE_COMMAND}
    TEST_COMPILER=${CMAKE_C_COMPILER}
    TEST_HAS_SODIUM=${PLAIT_HAS_SODIUM}
    TEST_SANITIZE=${PLAIT_SANITIZE}
    TEST_VERSION=${PROJECT_VERSION})

# These two use no code that a sanitizer would check, or compile the library once more.
set(names facts wire)
if(NOT PLAIT_SANITIZE)
    list(APPEND names abi peers)
endif()
foreach(name ${names})
    add_test(NAME release.${name} COMMAND ${Python3_EXECUTABLE} -B -m unittest -v test_${name}
             WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
    set_tests_properties(release.${name} PROPERTIES ENVIRONMENT "${environment}" LABELS release
                         TIMEOUT 900)
endforeach()

add_custom_target(record_release
                  ${CMAKE_COMMAND} -E env ${environment} ${Python3_EXECUTABLE} -B record.py
                  WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR} VERBATIM)
add_dependencies(record_release plait_cli test_conversation)
if(TARGET plait_ucp)
    add_dependencies(record_release plait_ucp)
endif()
