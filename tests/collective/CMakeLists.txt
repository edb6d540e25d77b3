# Every operation beside a naive reference. tests/verbs uses the trials and crowds too.
add_library(test_trials STATIC crowd.c trial.c)
target_include_directories(test_trials PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(test_trials PUBLIC test_support)

add_scenarios(collective processes shm shm-denied tcp4)
target_link_libraries(test_collective_processes PRIVATE test_trials)

# It has the library's objects in it, so that it can see which algorithms are chosen.
add_scenarios(collective operations shm tcp hosts)
target_sources(test_collective_operations PRIVATE inside.c $<TARGET_OBJECTS:plait_objects>)
target_include_directories(test_collective_operations PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(test_collective_operations PRIVATE test_trials)
target_link_options(test_collective_operations PRIVATE LINKER:--wrap=pl_algorithm_build)
