# What goes into the Python wheel beside the package: one library file, and the command.
set_property(TARGET wattrun_shared PROPERTY VERSION)
set_property(TARGET wattrun_shared PROPERTY SOVERSION)
install(TARGETS wattrun_shared LIBRARY DESTINATION wattrun)
install(TARGETS wattrun DESTINATION ${SKBUILD_SCRIPTS_DIR})
