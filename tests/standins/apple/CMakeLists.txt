add_library(apple_standin MODULE frameworks.c)
set_target_properties(apple_standin PROPERTIES PREFIX "" C_VISIBILITY_PRESET default)
target_compile_options(apple_standin PRIVATE -Wno-missing-prototypes)
