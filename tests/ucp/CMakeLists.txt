# The drop-in's contracts, through UCP's API alone, between two workers of one process.

if(NOT TARGET plait_ucp)
    return()
endif()
find_package(Threads REQUIRED)
find_package(Python3 REQUIRED COMPONENTS Interpreter)

add_library(test_ucp_pair STATIC pair.c)
target_include_directories(test_ucp_pair PUBLIC ${PROJECT_SOURCE_DIR}/compat)
target_link_libraries(test_ucp_pair PUBLIC plait_ucp test_support usage Threads::Threads)
# An RPATH, unlike a RUNPATH, wins over a real UCX in LD_LIBRARY_PATH.
target_link_options(test_ucp_pair INTERFACE LINKER:--disable-new-dtags)

function(add_ucp_tests name)
    add_executable(test_ucp_${name} ${name}.c)
    target_link_libraries(test_ucp_${name} PRIVATE test_ucp_pair)
    foreach(transport ${ARGN})
        add_test(NAME ucp.${name}.${transport} COMMAND test_ucp_${name} ${transport})
        set(labels ucp)
        if(transport MATCHES "[+]")
            list(APPEND labels threads)
            add_dependencies(thread_tests test_ucp_${name})
        endif()
        set_tests_properties(ucp.${name}.${transport} PROPERTIES LABELS "${labels}" TIMEOUT 300)
    endforeach()
endfunction()

foreach(name requests datatypes ams streams workers)
    add_ucp_tests(${name} self shm tcp shm+multi tcp+thread)
endforeach()
# Some of these take away the process's descriptors, or rely on no other thread mapping memory.
add_ucp_tests(accesses self shm tcp shm+multi tcp+multi)
add_ucp_tests(closes shm tcp shm+multi tcp+thread)
add_ucp_tests(clients shm tcp shm+multi tcp+thread)
add_ucp_tests(threads shm+multi tcp+multi shm+thread tcp+thread)
add_ucp_tests(background shm+thread tcp+thread)
add_ucp_tests(settings shm)

add_test(NAME ucp.library
         COMMAND Python3::Interpreter -B ${CMAKE_CURRENT_SOURCE_DIR}/library.py ${CMAKE_COMMAND}
                 ${PROJECT_BINARY_DIR} ${UCP_INCLUDE_DIR} ${CMAKE_INSTALL_LIBDIR})
set_tests_properties(ucp.library PROPERTIES LABELS ucp TIMEOUT 120)
