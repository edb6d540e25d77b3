# Benchmarks of what `plait perf` does not measure.

add_executable(bench_match match.c)
target_link_libraries(bench_match PRIVATE plait::plait)

add_executable(bench_handoff handoff.c)
target_link_libraries(bench_handoff PRIVATE plait::plait)

add_executable(bench_floor floor.c)

add_library(instructions_driver OBJECT instructions/driver.c)
add_executable(bench_instructions instructions/native.c)
target_link_libraries(bench_instructions PRIVATE instructions_driver plait::plait)

# All that decides which instructions the library has.
set(toolchain "${CMAKE_C_COMPILER_ID} ${CMAKE_C_COMPILER_VERSION}" ${CMAKE_SYSTEM_PROCESSOR}
              $<CONFIG> ${CMAKE_C_FLAGS} ${PLAIT_SANITIZE})
list(JOIN toolchain ", " toolchain)
file(GENERATE OUTPUT toolchain.txt CONTENT "${toolchain}\n")

add_executable(bench_allreduce allreduce/loops.c allreduce/plait.c)
target_link_libraries(bench_allreduce PRIVATE plait::plait)

# The scripts build these with each MPI's own compiler. They are compiled here so that they cannot rot.
find_path(BENCH_MPICH_HEADERS mpich/mpi.h)
if(BENCH_MPICH_HEADERS)
    add_library(bench_mpi OBJECT allreduce/mpi.c mpi_yardstick.c)
    target_include_directories(bench_mpi SYSTEM PRIVATE ${BENCH_MPICH_HEADERS}/mpich)
endif()

find_package(Threads REQUIRED)
add_library(threads_driver OBJECT threads/driver.c)
target_link_libraries(threads_driver PUBLIC Threads::Threads)

add_executable(bench_threads threads/native.c)
target_link_libraries(bench_threads PRIVATE threads_driver plait::plait)

# Linked with UCX itself. The scripts run them on that, on another release and on the drop-in.
find_library(BENCH_UCP ucp)
find_library(BENCH_UCS ucs)
if(UCP_INCLUDE_DIR AND BENCH_UCP AND BENCH_UCS)
    foreach(name threads instructions)
        add_executable(bench_${name}_ucp ${name}/ucp.c)
        target_include_directories(bench_${name}_ucp SYSTEM PRIVATE ${UCP_INCLUDE_DIR})
        target_link_libraries(bench_${name}_ucp PRIVATE ${name}_driver ${BENCH_UCP} ${BENCH_UCS})
    endforeach()
    add_executable(bench_changing changing.c)
    target_include_directories(bench_changing SYSTEM PRIVATE ${UCP_INCLUDE_DIR})
    target_link_libraries(bench_changing PRIVATE ${BENCH_UCP} ${BENCH_UCS})
endif()

# What `make bench` runs.
add_custom_target(bench_programs)
foreach(target plait_cli plait_ucp bench_floor bench_changing)
    if(TARGET ${target})
        add_dependencies(bench_programs ${target})
    endif()
endforeach()

# Network namespaces, rails and faults. The tests use them too.
add_library(testbed STATIC testbed/sandbox.c testbed/testbed.c)
target_include_directories(testbed PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})

add_library(rails_pair STATIC rails/pair.c)
target_link_libraries(rails_pair PUBLIC plait::plait testbed)

add_executable(bench_rails rails/measure.c)
target_link_libraries(bench_rails PRIVATE rails_pair)

add_executable(demo_rails rails/demo.c)
target_link_libraries(demo_rails PRIVATE rails_pair)

add_library(usage STATIC footprint/usage.c)
target_include_directories(usage PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})

add_executable(bench_opening footprint/opening.c)
target_include_directories(bench_opening PRIVATE ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(bench_opening PRIVATE usage ${CMAKE_DL_LIBS})
if(UCP_INCLUDE_DIR)
    target_include_directories(bench_opening SYSTEM PRIVATE ${UCP_INCLUDE_DIR})
    target_compile_definitions(bench_opening PRIVATE HAS_UCP)
endif()

add_executable(bench_footprint footprint/main.c footprint/flood.c footprint/endpoints.c
                               footprint/crowd.c)
target_link_libraries(bench_footprint PRIVATE plait::plait testbed usage)
target_compile_definitions(bench_footprint PRIVATE OPENING="$<TARGET_FILE:bench_opening>"
                                                   LIBRARY="$<TARGET_FILE:plait>")
add_dependencies(bench_footprint bench_opening)
