# What `cmake --install` lays out. Every path in it is relative, so the tree can be moved.
# Each component becomes one package in scripts/package.sh.

if(NOT DEFINED CMAKE_INSTALL_LIBDIR)
    set(CMAKE_INSTALL_LIBDIR lib)
endif()
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

file(RELATIVE_PATH bin_to_lib ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
set_target_properties(plait_cli PROPERTIES INSTALL_RPATH "$ORIGIN/${bin_to_lib}")

configure_file(tools/plait/plait.1.in plait.1 @ONLY)
install(TARGETS plait_cli COMPONENT plait_tool)
install(FILES ${PROJECT_BINARY_DIR}/plait.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1
        COMPONENT plait_tool)
install(FILES tools/plait/completion.bash RENAME plait
        DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions COMPONENT plait_tool)
install(DIRECTORY docs/ TYPE DOC COMPONENT plait_tool)

install(TARGETS plait plait_static EXPORT plait
        LIBRARY COMPONENT plait_runtime NAMELINK_COMPONENT plait_development
        ARCHIVE COMPONENT plait_development
        INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY ${PROJECT_SOURCE_DIR}/include/plait TYPE INCLUDE COMPONENT plait_development)
install(FILES ${PROJECT_SOURCE_DIR}/LICENSE TYPE DOC)

# find_package(plait). The library needs no other package, so its targets are the whole file.
set(package_directory ${CMAKE_INSTALL_LIBDIR}/cmake/plait)
install(EXPORT plait NAMESPACE plait:: FILE plaitConfig.cmake DESTINATION ${package_directory}
        COMPONENT plait_development)
write_basic_package_version_file(plaitConfigVersion.cmake COMPATIBILITY SameMajorVersion)
install(FILES ${PROJECT_BINARY_DIR}/plaitConfigVersion.cmake DESTINATION ${package_directory}
        COMPONENT plait_development)

# pkg-config
file(RELATIVE_PATH pc_to_prefix ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_PREFIX})
string(REGEX REPLACE "/$" "" pc_to_prefix ${pc_to_prefix})
file(RELATIVE_PATH prefix_to_lib ${CMAKE_INSTALL_PREFIX} ${CMAKE_INSTALL_FULL_LIBDIR})
file(RELATIVE_PATH prefix_to_include ${CMAKE_INSTALL_PREFIX} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(${CMAKE_CURRENT_LIST_DIR}/plait.pc.in plait.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/plait.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig
        COMPONENT plait_development)
