# A project outside Plait's tree, which builds PROGRAM against an installed Plait, or against
# the one in the git REPOSITORY.

cmake_minimum_required(VERSION 3.21)
project(consumer LANGUAGES C)

if(REPOSITORY)
    include(FetchContent)
    FetchContent_Declare(plait GIT_REPOSITORY ${REPOSITORY} GIT_TAG main)
    FetchContent_MakeAvailable(plait)
else()
    find_package(plait 1.0 REQUIRED)
endif()

add_executable(with_shared ${PROGRAM})
target_link_libraries(with_shared PRIVATE plait::plait)
add_executable(with_static ${PROGRAM})
target_link_libraries(with_static PRIVATE plait::plait_static)
