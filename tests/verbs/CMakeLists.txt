# Tests that need RDMA cards. `make test-verbs` runs them all in one guest of rxe-vm, with its four
# Soft-RoCE cards. Elsewhere ctest does not see them, since they belong to the configuration `guest`.

# The label `brief` marks those that are quick enough for the sanitizers under emulation.
function(add_guest_test name)
    cmake_parse_arguments(PARSE_ARGV 1 the BRIEF "" COMMAND)
    set(labels guest)
    if(the_BRIEF)
        list(APPEND labels brief)
    endif()
    add_test(NAME verbs.${name} CONFIGURATIONS guest COMMAND ${the_COMMAND}
             WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
    set_tests_properties(verbs.${name} PROPERTIES LABELS "${labels}" SKIP_RETURN_CODE 77 TIMEOUT 900)
endfunction()

# Builds test_verbs_NAME from NAME.c, and runs its scenarios with this setup. BRIEF may follow.
function(add_guest_scenarios name setup)
    add_executable(test_verbs_${name} ${name}.c)
    target_link_libraries(test_verbs_${name} PRIVATE test_support)
    add_guest_test(${name} ${ARGN} COMMAND test_verbs_${name} ${setup})
endfunction()

# A version manager's shim would take longer under emulation than the tests do.
execute_process(COMMAND ${PLAIT_PYTHON} -c "import sys; print(sys.executable, end='')"
                OUTPUT_VARIABLE python)

if(PLAIT_HAS_VERBS)
    add_executable(test_verbs_pins pins.c reader.c)
    target_include_directories(test_verbs_pins PRIVATE ${PROJECT_SOURCE_DIR}/src)
    target_link_libraries(test_verbs_pins PRIVATE plait_static cmocka)
    add_guest_test(pins COMMAND test_verbs_pins)
endif()
add_guest_test(devices COMMAND ${python} -B ${CMAKE_CURRENT_SOURCE_DIR}/devices.py
                               $<TARGET_FILE:plait_cli>)
if(TARGET test_ucp_settings)
    add_guest_test(ucp_settings COMMAND test_ucp_settings shm)
endif()

add_guest_scenarios(access verbs-rails BRIEF)
add_guest_scenarios(buffers verbs BRIEF)
add_guest_scenarios(faults verbs-tcp BRIEF)
target_link_libraries(test_verbs_faults PRIVATE rig)
add_guest_scenarios(collectives "")
target_link_libraries(test_verbs_collectives PRIVATE test_trials)

add_guest_test(cards COMMAND ${CMAKE_COMMAND} -E env TEST_BUILD=${PROJECT_BINARY_DIR}
               TEST_SANITIZE=${PLAIT_SANITIZE} TEST_PATIENCE=400
               PYTHONPATH=${PROJECT_SOURCE_DIR}/tests/tools:${PROJECT_SOURCE_DIR}/tests/interop
               ${python} -B -m unittest -v test_cards)

set(with_kind ${CMAKE_COMMAND} -E env TEST_KIND=fixture:sources,sinks,regions)
add_guest_test(kinds.cards BRIEF COMMAND ${with_kind},dma-buf $<TARGET_FILE:test_kinds_cards> verbs)
add_guest_test(kinds.aborts COMMAND ${with_kind},dma-buf $<TARGET_FILE:test_kinds_api_aborts> verbs)

# The API suite. `huge` is left out, since a card would have to pin 8 GiB for it, and so is
# `calls`, whose subject is the listener's TCP socket.
foreach(name protocols closes aborts)
    add_guest_test(api.${name} BRIEF COMMAND test_api_${name} verbs)
endforeach()
foreach(name matching model endpoints requests flushes layouts cancels ams streams floods waiting
             failures crowds accesses atomics regions fences refusals interruptions mixtures
             connections)
    add_guest_test(api.${name} COMMAND test_api_${name} verbs)
endforeach()
