# Clients that come, go and are killed, in a network namespace that the test makes itself.

add_executable(test_churn client.c main.c server.c)
target_link_libraries(test_churn PRIVATE test_support usage)
foreach(transport shm tcp)
    add_test(NAME churn.${transport} COMMAND test_churn ${transport})
    set_tests_properties(churn.${transport} PROPERTIES LABELS churn SKIP_RETURN_CODE 77 TIMEOUT 600)
endforeach()

# Its sizes hold for pages of 4 KiB and the C library's own malloc.
if(NOT PLAIT_SANITIZE AND CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
    add_test(NAME churn.footprint COMMAND bench_footprint untimed unused crowd)
    set_tests_properties(churn.footprint PROPERTIES LABELS churn SKIP_RETURN_CODE 77 TIMEOUT 600)
endif()
