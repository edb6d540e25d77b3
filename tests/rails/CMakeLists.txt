# Rails that break under traffic, between network namespaces. They need iproute2 and nftables, and
# no root.

add_library(rig STATIC rig.c traffic.c)
target_link_libraries(rig PUBLIC test_support)

foreach(name faults paths peers)
    add_scenarios(rails ${name} defaults)
    target_link_libraries(test_rails_${name} PRIVATE rig)
endforeach()

# For the MPI job in tests/interop/test_rails.py.
add_executable(rails_console console.c)
target_link_libraries(rails_console PRIVATE testbed)
