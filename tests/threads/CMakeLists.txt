# Shared workers, pools and progress threads. `make test-threads` runs these under ThreadSanitizer.

add_library(thread_support STATIC helper.c party.c)
target_link_libraries(thread_support PUBLIC test_support)

add_scenarios(threads stress shm tcp4)
add_scenarios(threads sharing shm tcp4 shm-threaded tcp4-threaded)
add_scenarios(threads progress shm shm-denied tcp4)
add_scenarios(threads pools shm tcp4)
add_scenarios(threads corners shm tcp4)
add_scenarios(threads orphans shm tcp4)
add_scenarios(threads arguments local)
target_sources(test_threads_stress PRIVATE operation.c round.c)

foreach(name stress sharing progress pools corners orphans arguments)
    target_link_libraries(test_threads_${name} PRIVATE thread_support)
endforeach()
