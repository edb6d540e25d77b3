# Small programs to read first.

add_executable(hello hello.c)
target_link_libraries(hello PRIVATE plait::plait)
