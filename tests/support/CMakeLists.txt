# The harness that runs one test body in several processes, over any transport.

find_package(Threads REQUIRED)

# The part that goes with either library, shared or static.
add_library(test_checks STATIC check.c payload.c)
target_include_directories(test_checks PUBLIC ${CMAKE_CURRENT_SOURCE_DIR}/..
                                              ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(test_checks PUBLIC cmocka)

add_library(test_support STATIC cards.c connection.c meeting.c network.c observe.c
                                role.c scenario.c setup.c shape.c target.c transfer.c)
target_link_libraries(test_support PUBLIC test_checks plait testbed Threads::Threads)

# Builds NAME.c, and adds the test SUITE.NAME.SETUP for each of the setups that follow.
function(add_scenarios suite name)
    if(NOT TARGET test_${suite}_${name})
        add_executable(test_${suite}_${name} ${name}.c)
        target_link_libraries(test_${suite}_${name} PRIVATE test_support)
    endif()
    foreach(setup ${ARGN})
        add_test(NAME ${suite}.${name}.${setup} COMMAND test_${suite}_${name} ${setup})
        set_tests_properties(${suite}.${name}.${setup} PROPERTIES
                             LABELS ${suite} SKIP_RETURN_CODE 77 TIMEOUT 600)
        if(suite STREQUAL "threads" OR setup MATCHES "-threaded$")
            set_property(TEST ${suite}.${name}.${setup} APPEND PROPERTY LABELS threads)
            add_dependencies(thread_tests test_${suite}_${name})
        endif()
    endforeach()
endfunction()
