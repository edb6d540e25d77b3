# The tests: finds cmocka and adds each suite.

find_path(CMOCKA_INCLUDE_DIR cmocka.h REQUIRED)
find_library(CMOCKA_LIBRARY cmocka REQUIRED)

add_library(cmocka INTERFACE)
target_include_directories(cmocka SYSTEM INTERFACE ${CMOCKA_INCLUDE_DIR})
target_link_libraries(cmocka INTERFACE ${CMOCKA_LIBRARY})

# The programs of the tests with the label `threads`, which `make test-threads` runs.
add_custom_target(thread_tests)

foreach(suite support api shortage teams network containers churn rails threads collective sim fuzz
              unit release tools ucp interop kinds verbs cuda)
    if(EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/${suite}/CMakeLists.txt)
        add_subdirectory(${suite})
    endif()
endforeach()
