# The library: `plait` (shared) and `plait_static`, from one set of objects.

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
set(public_headers $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)

add_library(plait_objects OBJECT ${sources})
set_target_properties(plait_objects PROPERTIES POSITION_INDEPENDENT_CODE ON)
target_include_directories(plait_objects PRIVATE ${public_headers} ${CMAKE_CURRENT_SOURCE_DIR})
# A request is declared as an opaque block and used as a struct, hence no strict aliasing. Merging
# loads of neighbouring fields stalls on the separate stores that have just written them.
target_compile_options(plait_objects PRIVATE -fno-strict-aliasing -fno-semantic-interposition
                       -fno-tree-slp-vectorize)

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
# It cannot be unloaded, since a thread that looks up a name may outlive its worker.
target_link_options(plait PRIVATE LINKER:--version-script=${symbols} LINKER:-z,nodelete)
