include(CMakePackageConfigHelpers)

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/wattrun)
install(TARGETS wattrun)
install(TARGETS wattrun_shared EXPORT shared)
install(TARGETS wattrun_static EXPORT static)
install(DIRECTORY include/wattrun TYPE INCLUDE)
install(EXPORT shared NAMESPACE wattrun:: FILE wattrun-shared.cmake DESTINATION ${package_dir})
install(EXPORT static NAMESPACE wattrun:: FILE wattrun-static.cmake DESTINATION ${package_dir})

write_basic_package_version_file(wattrun-config-version.cmake COMPATIBILITY SameMajorVersion)
install(FILES cmake/wattrun-config.cmake ${PROJECT_BINARY_DIR}/wattrun-config-version.cmake DESTINATION ${package_dir})

# Paths are relative to the file itself, so that `cmake --install --prefix` works.
file(RELATIVE_PATH pc_to_include ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(cmake/wattrun.pc.in wattrun.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/wattrun.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
