# The API suite: the same scenarios over every transport, on the public API alone.

set(between_processes shm shm-denied tcp4 tcp6)
set(everywhere self ${between_processes})
# These differ from the others only in how large messages move.
set(partly_denied shm-read-denied shm-write-denied shm-sender-denied shm-receiver-denied)
# Without membarrier, shared memory wakes a sleeping peer by other means.
set(unfenced shm-unfenced shm-sender-unfenced shm-receiver-unfenced)

add_scenarios(api huge ${everywhere})
add_scenarios(api protocols ${everywhere} ${partly_denied})
add_scenarios(api floods ${everywhere} ${partly_denied} ${unfenced})
add_scenarios(api waiting ${everywhere} ${unfenced})
add_scenarios(api aborts ${everywhere} ${partly_denied})
add_scenarios(api failures ${between_processes} ${partly_denied})
foreach(name model matching endpoints requests flushes closes layouts cancels ams
             streams)
    add_scenarios(api ${name} ${everywhere})
endforeach()
foreach(name accesses interruptions)
    add_scenarios(api ${name} ${everywhere} shm-read-denied shm-write-denied)
endforeach()
add_scenarios(api atomics self shm tcp4 local)
foreach(name regions fences refusals mixtures)
    add_scenarios(api ${name} self shm shm-denied tcp4)
endforeach()
add_scenarios(api calls one-worker shm tcp4 tcp6)
add_scenarios(api connections one-worker shm tcp4 tcp6 local)
add_scenarios(api teams shm shm-denied tcp4)
add_scenarios(api crowds ${between_processes})
add_scenarios(api views shm shm-denied)
add_scenarios(api lending tcp4)
add_scenarios(api budgets shm)
add_scenarios(api guests shm tcp4)
add_scenarios(api strangers shm tcp4)
if(PLAIT_HAS_SODIUM)
    add_scenarios(api secrets shm tcp4)
    target_include_directories(test_api_secrets PRIVATE ${PROJECT_SOURCE_DIR}/src)
endif()
add_scenarios(api overloads self shm shm-denied tcp4)
foreach(name arguments addresses settings lanes reports)
    add_scenarios(api ${name} local)
endforeach()

# With a progress thread in every role. The other files are mostly about what a side that makes no
# progress does not do.
foreach(name protocols floods matching layouts requests ams streams accesses atomics mixtures
             flushes closes failures connections)
    add_scenarios(api ${name} shm-threaded tcp4-threaded)
endforeach()
