# The drop-in for UCX: lib/plait/libucp.so.0, in the build tree and when installed.

find_path(UCP_INCLUDE_DIR ucp/api/ucp.h DOC "The headers of UCX 1.13 or later")
if(NOT UCP_INCLUDE_DIR)
    message(STATUS "Skipping libucp.so.0: the UCX headers were not found "
                   "(install libucx-dev, or set UCP_INCLUDE_DIR)")
    return()
endif()
find_package(Threads REQUIRED)

add_library(plait_ucp SHARED
            access.c am_receive.c am_send.c blocking.c config.c context.c datatype.c endpoint.c
            key.c legacy.c listener.c memory.c operation.c print.c progress.c request.c scatter.c
            settings.c shared_operation.c shared_progress.c sharing.c status.c stream.c tag.c
            worker.c)
target_include_directories(plait_ucp SYSTEM PUBLIC ${UCP_INCLUDE_DIR})
target_link_libraries(plait_ucp PRIVATE plait Threads::Threads)
# For the reason for the last, see the library's own options.
target_compile_options(plait_ucp PRIVATE -fno-semantic-interposition -fno-plt
                       -fno-tree-slp-vectorize)

set(symbols ${CMAKE_CURRENT_SOURCE_DIR}/libucp.map)
target_link_options(plait_ucp PRIVATE LINKER:--version-script=${symbols}
                    LINKER:-Bsymbolic-functions)
# A folder of its own keeps it from ever taking the place of the system's UCX.
set_target_properties(plait_ucp PROPERTIES OUTPUT_NAME ucp SOVERSION 0 LINK_DEPENDS ${symbols}
                      LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/plait
                      BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH "$ORIGIN/..")
install(TARGETS plait_ucp LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR}/plait NAMELINK_SKIP
        COMPONENT plait_drop_in)
