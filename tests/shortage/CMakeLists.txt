# Running out of memory, descriptors and backlog, by injected failures and under real limits; and
# being loaded and unloaded.

if(PLAIT_SANITIZE)
    add_compile_definitions(SANITIZED)
endif()
include_directories(${PROJECT_SOURCE_DIR}/tests ${PROJECT_SOURCE_DIR}/include)

add_library(test_process STATIC process.c)
target_link_libraries(test_process PUBLIC cmocka testbed)

add_scenarios(shortage limits shm tcp4)
target_link_libraries(test_shortage_limits PRIVATE test_process)

# The exchange, in a sweep and in a module.

set(properties LABELS shortage SKIP_RETURN_CODE 77 TIMEOUT 900)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS faults.c)
file(STRINGS faults.c wrappers REGEX "^WRAP")
list(TRANSFORM wrappers REPLACE "^WRAP[A-Z_]*\\(([a-z0-9_]+),.*" "LINKER:--wrap=\\1")

function(add_exchange name source library)
    add_executable(test_shortage_${name} sweep.c faults.c ${source} ${ARGN})
    target_link_libraries(test_shortage_${name} PRIVATE test_process test_checks plait_static)
    target_link_options(test_shortage_${name} PRIVATE ${wrappers})
    add_library(test_module_${name} MODULE ${source} ../support/check.c ../support/payload.c)
    target_link_libraries(test_module_${name} PRIVATE ${library} cmocka)
    # An RPATH, unlike a RUNPATH, wins over a real UCX in LD_LIBRARY_PATH.
    target_link_options(test_module_${name} PRIVATE LINKER:--disable-new-dtags)
    add_dependencies(test_shortage_loading test_module_${name})
    set(modules ${modules} $<TARGET_FILE:test_module_${name}> PARENT_SCOPE)
endfunction()

add_executable(test_shortage_loading loading.c)
target_link_libraries(test_shortage_loading PRIVATE test_process)
target_link_options(test_shortage_loading PRIVATE LINKER:--export-dynamic-symbol=getaddrinfo)

# Takes every STRIDE-th place, or every SANITIZED_STRIDE-th where a fork costs that much more.
function(add_sweep name setup stride sanitized_stride)
    if(PLAIT_SANITIZE)
        set(stride ${sanitized_stride})
    endif()
    add_test(NAME shortage.${name}.${setup} COMMAND test_shortage_${name} ${setup} 1 ${stride})
    set_tests_properties(shortage.${name}.${setup} PROPERTIES ${properties})
endfunction()

add_exchange(sweep exchange.c plait)
add_sweep(sweep shm 1 6)
add_sweep(sweep tcp 1 6)
add_sweep(sweep shm-shared 5 15)
add_sweep(sweep tcp-shared 5 15)
if(TARGET plait_ucp)
    add_exchange(dropin dropin.c "plait_ucp;plait" $<TARGET_OBJECTS:plait_ucp>)
    target_include_directories(test_shortage_dropin SYSTEM PRIVATE ${UCP_INCLUDE_DIR})
    add_sweep(dropin both 3 9)
endif()
add_test(NAME shortage.loading COMMAND test_shortage_loading 6 ${modules})
set_tests_properties(shortage.loading PROPERTIES ${properties})
