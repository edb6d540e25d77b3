# Teams and the schedule engine, with all members in one process so that a test can order events.

add_library(test_crowd STATIC crowd.c)
target_link_libraries(test_crowd PUBLIC test_checks plait_static)

foreach(name faults flights making plans)
    add_executable(test_teams_${name} ${name}.c)
    target_link_libraries(test_teams_${name} PRIVATE test_crowd)
    foreach(transport shm tcp)
        add_test(NAME teams.${name}.${transport} COMMAND test_teams_${name} ${transport})
        set_tests_properties(teams.${name}.${transport} PROPERTIES LABELS teams TIMEOUT 600)
    endforeach()
endforeach()
# It counts the library's allocations.
target_link_options(test_teams_flights PRIVATE
                    LINKER:--wrap=malloc,--wrap=calloc,--wrap=realloc,--wrap=aligned_alloc)
