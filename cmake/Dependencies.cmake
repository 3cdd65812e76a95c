# Sets WATTRUN_DEPENDENCIES: all that the library links.
find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(WATTRUN_YAML REQUIRED IMPORTED_TARGET yaml-0.1)
pkg_check_modules(WATTRUN_JSON REQUIRED IMPORTED_TARGET json-c)

set(WATTRUN_DEPENDENCIES PkgConfig::WATTRUN_YAML PkgConfig::WATTRUN_JSON Threads::Threads m ${CMAKE_DL_LIBS})
