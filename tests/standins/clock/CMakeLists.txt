# It is preloaded into jobs too, so it is never sanitized.
set_directory_properties(PROPERTIES COMPILE_OPTIONS "-Wall;-Wextra" LINK_OPTIONS "")

add_library(clock_standin MODULE clock.c)
set_target_properties(clock_standin PROPERTIES C_VISIBILITY_PRESET default)
