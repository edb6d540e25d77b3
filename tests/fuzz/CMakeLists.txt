# The fuzz targets, on the simulator's kernel. Any build has test_fuzz_NAME, which runs a target's
# seeds. One with the sanitizer fuzzer-no-link, as `make fuzz` configures it, has fuzz_NAME too.

add_library(fuzz_world OBJECT bridge.c damage.c fuzz.c work.c world.c)
target_link_libraries(fuzz_world PUBLIC sim_kernel)
target_compile_options(fuzz_world PUBLIC -fno-strict-aliasing)
target_link_options(fuzz_world PUBLIC
                    LINKER:--wrap=pl_mapping_acquire,--wrap=connect,--wrap=getaddrinfo)
add_library(fuzz_replay OBJECT replay.c)
target_link_libraries(fuzz_replay PRIVATE fuzz_world)
add_custom_target(fuzzers)

foreach(name addresses frames handshake keys ring settings)
    add_library(fuzz_${name}_target OBJECT ${name}.c)
    target_link_libraries(fuzz_${name}_target PRIVATE fuzz_world)
    set(parts fuzz_${name}_target fuzz_world sim_kernel)
    add_executable(test_fuzz_${name})
    target_link_libraries(test_fuzz_${name} PRIVATE fuzz_replay ${parts})
    add_test(NAME fuzz.${name} COMMAND test_fuzz_${name})
    set_tests_properties(fuzz.${name} PROPERTIES LABELS fuzz TIMEOUT 300)
    if(PLAIT_SANITIZE MATCHES fuzzer-no-link)
        add_executable(fuzz_${name})
        target_link_libraries(fuzz_${name} PRIVATE ${parts})
        target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
        add_dependencies(fuzzers fuzz_${name} test_fuzz_${name})
    endif()
endforeach()

# Coverage of the kernel and of the checks would only slow the search down, and distract it.
if(PLAIT_SANITIZE MATCHES fuzzer-no-link)
    target_compile_options(sim_kernel PRIVATE -fno-sanitize=fuzzer-no-link)
    target_compile_options(fuzz_world PRIVATE -fno-sanitize=fuzzer-no-link)
endif()

add_scenarios(fuzz peers shm tcp4)
target_sources(test_fuzz_peers PRIVATE vandal.c)
target_include_directories(test_fuzz_peers PRIVATE ${PROJECT_SOURCE_DIR}/src)
