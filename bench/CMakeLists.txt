# Benchmarks of what `plait perf` does not measure.

add_executable(bench_match match.c)
target_link_libraries(bench_match PRIVATE plait::plait)

add_executable(bench_handoff handoff.c)
target_link_libraries(bench_handoff PRIVATE plait::plait)
