# Memory kinds: scenarios of their own, and other suites' programs linked once more, with their
# buffers turned into a kind's. See docs/device-memory.md.

find_package(Threads REQUIRED)

add_library(test_kinds STATIC choice.c dma_buf.c fixture.c relay.c)
target_link_options(test_kinds INTERFACE LINKER:--wrap=dlsym,--undefined=__wrap_dlsym)
target_include_directories(test_kinds PUBLIC ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(test_kinds PUBLIC plait_static plait_gpu Threads::Threads)

add_library(test_disguise OBJECT disguise.c)
target_link_libraries(test_disguise PUBLIC test_kinds)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS disguise.c)
file(STRINGS disguise.c wrapped REGEX "^WRAPPED")
list(TRANSFORM wrapped REPLACE "WRAPPED\\((.*)\\).*" "LINKER:--wrap=\\1")
target_link_options(test_disguise INTERFACE ${wrapped})

# Kinds are registered inside the library, so its objects take the shared one's place.
set(library $<TARGET_OBJECTS:plait_objects>)

add_library(test_blocks STATIC block.c)
target_link_libraries(test_blocks PUBLIC test_kinds test_support)
foreach(name buffers cards copies)
    add_executable(test_kinds_${name} ${name}.c ${library})
    target_link_libraries(test_kinds_${name} PRIVATE test_blocks)
endforeach()

add_library(test_omit OBJECT omit.c)
target_link_libraries(test_omit PUBLIC test_support)

# The API suite's programs that move data. The second lot has atomics, so its regions stay on the
# host. The third moves little, and needs only one pairing.
set(moving protocols floods aborts failures flushes closes layouts cancels ams streams accesses)
set(with_atomics interruptions regions fences refusals mixtures)
set(light waiting model matching endpoints requests)
foreach(name ${moving} ${with_atomics} ${light})
    add_executable(test_kinds_api_${name} $<TARGET_OBJECTS:test_api_${name}> ${library})
    target_link_libraries(test_kinds_api_${name} PRIVATE test_disguise test_omit)
endforeach()
add_executable(test_kinds_rails $<TARGET_OBJECTS:test_rails_faults> ${library})
target_link_libraries(test_kinds_rails PRIVATE test_disguise rig)
add_executable(test_kinds_collectives $<TARGET_OBJECTS:test_collective_processes> ${library})
target_link_libraries(test_kinds_collectives PRIVATE test_disguise test_trials)
add_executable(test_kinds_sim $<TARGET_OBJECTS:test_sim>)
target_link_libraries(test_kinds_sim PRIVATE sim_kernel test_disguise)

# Adds the test PREFIX.NAME, which runs test_kinds_PROGRAM with the arguments that follow. The
# target PREFIX_tests, if there is one, builds it.
function(add_kind_test name choice program)
    add_test(NAME ${prefix}.${name} ${only_in} COMMAND test_kinds_${program} ${ARGN})
    set_tests_properties(${prefix}.${name} PROPERTIES LABELS ${label} SKIP_RETURN_CODE 77
                         TIMEOUT 600 ENVIRONMENT "TEST_KIND=${choice};${environment}")
    if(TARGET ${prefix}_tests)
        add_dependencies(${prefix}_tests test_kinds_${program})
    endif()
endfunction()

# Adds the whole suite for a kind in choice.c, with the environment variables that follow.
function(add_kind_suite kind prefix label)
    set(environment ${ARGN})
    foreach(list moving with_atomics light) # The caller may be in another folder.
        get_directory_property(${list} DIRECTORY ${CMAKE_CURRENT_FUNCTION_LIST_DIR} DEFINITION ${list})
    endforeach()
    foreach(setup shm tcp4)
        add_kind_test(buffers.${setup} ${kind} buffers ${setup})
        add_kind_test(collectives.${setup} ${kind}:sources,sinks,some collectives ${setup})
        foreach(name ${moving} ${with_atomics} ${light})
            set(regions ",regions")
            if(name IN_LIST with_atomics)
                set(regions "")
            endif()
            add_kind_test(${name}.both.${setup} ${kind}:sources,sinks${regions} api_${name} ${setup})
            if(NOT name IN_LIST light)
                add_kind_test(${name}.from.${setup} ${kind}:sources,stated api_${name} ${setup})
                add_kind_test(${name}.into.${setup} ${kind}:sinks${regions} api_${name} ${setup})
            endif()
        endforeach()
    endforeach()
    add_kind_test(rails.reset ${kind}:sources,sinks,some rails defaults each_rail_is_reset)
    add_kind_test(rails.drops ${kind}:sources,sinks rails defaults each_rail_drops_everything)
endfunction()

set(prefix kinds)
set(label memory-kinds)
add_kind_suite(fixture ${prefix} ${label})
add_kind_test(copies.shm fixture copies shm)
add_kind_test(copies.tcp4 fixture copies tcp4)
add_kind_test(protocols.both.self fixture:sources,sinks api_protocols self)
add_kind_test(accesses.both.self fixture:sources,sinks,regions,stated api_accesses self)
add_kind_test(streams.relayed.shm fixture:sources,sinks,relayed api_streams shm)
add_kind_test(collectives.stated.shm fixture:sources,sinks,stated collectives shm)
add_kind_test(sim fixture:sources,sinks,some,virtual sim 1 400)
