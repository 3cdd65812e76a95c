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

# The command writes these from the tables behind --help, so a cross build has none.
if(NOT CMAKE_CROSSCOMPILING)
    set(generated ${PROJECT_BINARY_DIR}/share)
    add_custom_command(TARGET wattrun POST_BUILD
        COMMAND ${CMAKE_COMMAND} -E make_directory ${generated}
        COMMAND wattrun --manual > ${generated}/wattrun.1
        COMMAND wattrun completion bash > ${generated}/wattrun
        COMMAND wattrun completion zsh > ${generated}/_wattrun)
    install(FILES ${generated}/wattrun.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
    install(FILES ${generated}/wattrun DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
    install(FILES ${generated}/_wattrun DESTINATION ${CMAKE_INSTALL_DATADIR}/zsh/site-functions)
endif()

# The loader finds the system's libraries through a cache. A staged install leaves that to the package manager.
if(NOT APPLE)
    install(CODE [[
        if("$ENV{DESTDIR}" STREQUAL "" AND CMAKE_INSTALL_PREFIX MATCHES "^/usr(/local)?/?$")
            execute_process(COMMAND /sbin/ldconfig)
        endif()
    ]])
endif()
