# Tests in namespaces and under filters that they set up themselves. Only `users` needs root.

add_library(test_box STATIC box.c)
target_link_libraries(test_box PUBLIC test_support)

add_scenarios(containers directories defaults)
add_scenarios(containers obstacles defaults)
add_scenarios(containers users local)
foreach(name directories obstacles users)
    target_link_libraries(test_containers_${name} PRIVATE test_box)
endforeach()
