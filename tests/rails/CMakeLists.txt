# Rails that break under traffic, between network namespaces. They need iproute2 and nftables, and
# no root.

add_library(rig STATIC rig.c traffic.c)
target_link_libraries(rig PUBLIC test_support)

set(programs "")
foreach(name faults obstacles paths peers)
    add_scenarios(rails ${name})
    target_link_libraries(test_rails_${name} PRIVATE rig)
    list(APPEND programs $<TARGET_FILE:test_rails_${name}>)
endforeach()
add_test(NAME rails COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/together.sh defaults ${programs})
set_tests_properties(rails PROPERTIES LABELS rails SKIP_RETURN_CODE 77 TIMEOUT 600)

# For the MPI job in tests/interop/test_rails.py.
add_executable(rails_console console.c)
target_link_libraries(rails_console PRIVATE testbed)
