# A project outside Plait's tree, which builds PROGRAM against an installed Plait.

cmake_minimum_required(VERSION 3.21)
project(consumer LANGUAGES C)

find_package(plait 0.1 REQUIRED)

add_executable(with_shared ${PROGRAM})
target_link_libraries(with_shared PRIVATE plait::plait)
add_executable(with_static ${PROGRAM})
target_link_libraries(with_static PRIVATE plait::plait_static)
