# The library: `plait` (shared) and `plait_static`, from one set of objects.

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
set(public_headers $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)

# libibverbs is loaded at run time, so only its header is needed, of rdma-core 35 or later.
option(PLAIT_VERBS "Build the RDMA transport if <infiniband/verbs.h> is there" ON)
find_file(PLAIT_VERBS_HEADER infiniband/verbs.h)
if(PLAIT_VERBS AND PLAIT_VERBS_HEADER)
    file(STRINGS ${PLAIT_VERBS_HEADER} recent_verbs REGEX ibv_is_fork_initialized)
endif()
set(targets plait_objects)
if(recent_verbs)
    set(PLAIT_HAS_VERBS ON PARENT_SCOPE)
    list(FILTER sources EXCLUDE REGEX /transport/no_verbs.c$)
    # Compiled all the same, so that it cannot rot.
    add_library(plait_no_verbs OBJECT transport/no_verbs.c)
    list(APPEND targets plait_no_verbs)
else()
    message(STATUS "Building without RDMA, which needs libibverbs's header")
    list(FILTER sources EXCLUDE REGEX "/transport/verbs/[^/]*$")
endif()

# The same goes for libpmix and libsodium. Debian keeps PMIx's header in a folder of its own.
option(PLAIT_PMIX "Build teams from PMIx if <pmix.h> is there" ON)
find_path(PLAIT_PMIX_HEADERS pmix.h
          PATH_SUFFIXES pmix ../lib/${CMAKE_LIBRARY_ARCHITECTURE}/pmix2/include)
if(PLAIT_PMIX AND PLAIT_PMIX_HEADERS)
    list(FILTER sources EXCLUDE REGEX /collective/no_pmix.c$)
    set_source_files_properties(collective/pmix.c PROPERTIES
                                COMPILE_OPTIONS "-isystem;${PLAIT_PMIX_HEADERS}")
    add_library(plait_no_pmix OBJECT collective/no_pmix.c)
    list(APPEND targets plait_no_pmix)
else()
    message(STATUS "Building without PMIx, which needs its header")
    list(FILTER sources EXCLUDE REGEX /collective/pmix.c$)
endif()

option(PLAIT_SODIUM "Build PLAIT_AUTH_KEY_FILE if <sodium.h> is there" ON)
find_file(PLAIT_SODIUM_HEADER sodium.h)
if(PLAIT_SODIUM AND PLAIT_SODIUM_HEADER)
    set(PLAIT_HAS_SODIUM ON PARENT_SCOPE)
    list(FILTER sources EXCLUDE REGEX /base/no_sodium.c$)
    add_library(plait_no_sodium OBJECT base/no_sodium.c)
    list(APPEND targets plait_no_sodium)
else()
    message(STATUS "Building without shared keys, which need libsodium's header")
    list(FILTER sources EXCLUDE REGEX /base/shared_key.c$)
endif()

add_library(plait_objects OBJECT ${sources})
foreach(target ${targets})
    set_target_properties(${target} PROPERTIES POSITION_INDEPENDENT_CODE ON)
    target_include_directories(${target} PRIVATE ${public_headers} ${CMAKE_CURRENT_SOURCE_DIR})
    # A request is declared as an opaque block and used as a struct, hence no strict aliasing.
    # Merging loads of neighbouring fields stalls on the stores that have just written them.
    target_compile_options(${target} PRIVATE -fno-strict-aliasing -fno-semantic-interposition
                           -fno-tree-slp-vectorize)
endforeach()

add_library(plait SHARED $<TARGET_OBJECTS:plait_objects>)
add_library(plait_static STATIC $<TARGET_OBJECTS:plait_objects>)
add_library(plait::plait ALIAS plait)
add_library(plait::plait_static ALIAS plait_static)
target_include_directories(plait INTERFACE ${public_headers})
target_include_directories(plait_static INTERFACE ${public_headers})

set(symbols ${CMAKE_CURRENT_SOURCE_DIR}/libplait.map)
set_target_properties(plait PROPERTIES VERSION ${PROJECT_VERSION}
                      SOVERSION ${PROJECT_VERSION_MAJOR} LINK_DEPENDS ${symbols})
set_target_properties(plait_static PROPERTIES OUTPUT_NAME plait)
target_link_options(plait PRIVATE LINKER:--version-script=${symbols})
