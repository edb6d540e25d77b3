cmake_minimum_required(VERSION 3.21)

file(STRINGS include/plait/types.h version_lines REGEX "#define PLAIT_VERSION_")
string(REGEX MATCHALL "[0-9]+" version_parts "${version_lines}")
list(JOIN version_parts "." version)
project(plait VERSION ${version} LANGUAGES C
        DESCRIPTION "Messages and remote memory access between processes")

option(PLAIT_BUILD_TESTS "Build the tests (needs cmocka)" OFF)
option(PLAIT_BUILD_EXTRAS "Build the examples and benchmarks" ${PROJECT_IS_TOP_LEVEL})
option(PLAIT_WERROR "Treat warnings as errors" OFF)
set(PLAIT_SANITIZE "" CACHE STRING "Sanitizers, such as address,undefined")

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
    set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "Build type" FORCE)
endif()

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
set(CMAKE_ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)

add_compile_definitions(_GNU_SOURCE)
add_compile_options(-Wall -Wextra -Wpedantic -Wshadow -Wconversion -Wcast-qual -Wformat=2 -Wundef
                    -Wstrict-prototypes -Wmissing-prototypes -Wvla -Wwrite-strings)
if(PLAIT_WERROR)
    add_compile_options(-Werror)
endif()
if(PLAIT_SANITIZE)
    add_compile_options(-fsanitize=${PLAIT_SANITIZE} -fno-sanitize-recover=all
                        -fno-omit-frame-pointer)
    add_link_options(-fsanitize=${PLAIT_SANITIZE})
endif()
# gcc warns that ThreadSanitizer does not follow fences. Ours order what other processes see.
if(PLAIT_SANITIZE MATCHES thread AND CMAKE_C_COMPILER_ID STREQUAL GNU)
    add_compile_options(-Wno-tsan)
endif()

add_subdirectory(src)
add_subdirectory(tools/plait)
include(cmake/install.cmake)
add_subdirectory(compat/ucp)
if(PLAIT_BUILD_EXTRAS OR PLAIT_BUILD_TESTS)
    add_subdirectory(examples)
    add_subdirectory(bench)
endif()
if(PLAIT_BUILD_TESTS)
    enable_testing()
    add_subdirectory(tests)
endif()
