# Sets WATTRUN_DEPENDENCIES: all that the library links.
find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
if(SKBUILD)
    # A wheel carries its own copies.
    set(CMAKE_FIND_LIBRARY_SUFFIXES .a)
endif()
pkg_check_modules(WATTRUN_YAML IMPORTED_TARGET yaml-0.1)
pkg_check_modules(WATTRUN_JSON IMPORTED_TARGET json-c)
if(NOT WATTRUN_YAML_FOUND OR NOT WATTRUN_JSON_FOUND)
    message(FATAL_ERROR "wattrun needs libyaml and json-c to build: libyaml-dev and libjson-c-dev on Debian and Ubuntu, "
        "libyaml-devel and json-c-devel on Fedora, or libyaml and json-c from Homebrew.")
endif()

set(WATTRUN_DEPENDENCIES PkgConfig::WATTRUN_YAML PkgConfig::WATTRUN_JSON Threads::Threads m ${CMAKE_DL_LIBS})
