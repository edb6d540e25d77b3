# The `plait` command, written on the public API alone.

# The tests use it as well.
add_library(plait_gpu STATIC perf/gpu.c)
target_include_directories(plait_gpu PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(plait_gpu PRIVATE ${CMAKE_DL_LIBS})

add_executable(plait_cli
    failure.c info.c info_lanes.c main.c
    run.c run_child.c run_environment.c run_traffic.c
    perf/access.c perf/am.c perf/checked.c perf/client.c perf/control.c perf/local.c perf/number.c
    perf/options.c perf/output.c perf/pattern.c perf/perf.c perf/server.c perf/side.c perf/socket.c
    perf/target.c perf/tests.c perf/window.c)
target_sources(plait_cli PRIVATE perf/collectives.c perf/member.c perf/ranks.c)
target_sources(plait_cli PRIVATE perf/cpus.c perf/memory.c perf/pace.c perf/strands.c)
find_package(Threads REQUIRED)
target_link_libraries(plait_cli PRIVATE Threads::Threads)
set_target_properties(plait_cli PROPERTIES OUTPUT_NAME plait)
target_include_directories(plait_cli PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(plait_cli PRIVATE plait::plait plait_gpu ${CMAKE_DL_LIBS})
# The measuring loops call into the shared library for every message: spare them the PLT's jump.
target_compile_options(plait_cli PRIVATE -fno-plt)
