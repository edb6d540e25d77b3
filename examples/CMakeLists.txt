# Small programs to read first.

foreach(name hello echo_server echo_client store_server store_client training)
    add_executable(${name} ${name}.c)
    target_link_libraries(${name} PRIVATE plait::plait)
endforeach()
