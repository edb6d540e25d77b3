# The simulator. It defines all of base/system.h, so the linker leaves the library's version out.

add_library(sim_kernel OBJECT faults.c kernel.c network.c seed.c socket.c tcp.c)
target_include_directories(sim_kernel PUBLIC ${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(sim_kernel PUBLIC plait_static)

add_executable(test_sim access.c actor.c ams.c bond.c endings.c flush.c job.c main.c member.c
                        memory.c message.c operation.c streams.c tags.c world.c wrap.c)
target_link_libraries(test_sim PRIVATE sim_kernel)

add_test(NAME sim.seeds COMMAND test_sim 1 2000)
add_test(NAME sim.teams COMMAND test_sim --teams 1 200)
add_test(NAME sim.large_team COMMAND test_sim --team 1024 1 1)
add_test(NAME sim.growth COMMAND test_sim --growth)
set_tests_properties(sim.seeds sim.teams sim.large_team sim.growth PROPERTIES LABELS sim TIMEOUT 600)
