# It is preloaded into jobs too, so it is never sanitized.
set_directory_properties(PROPERTIES COMPILE_OPTIONS "-Wall;-Wextra" LINK_OPTIONS "")

add_library(slow_fork_standin MODULE slow_fork.c)
set_target_properties(slow_fork_standin PROPERTIES C_VISIBILITY_PRESET default)
