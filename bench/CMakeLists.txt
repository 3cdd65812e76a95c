# NAME.c is the program bench/NAME in the build tree, which one of the bench_*.py scripts runs.
file(GLOB programs CONFIGURE_DEPENDS *.c)
foreach(source ${programs})
    get_filename_component(name ${source} NAME_WE)
    add_executable(bench_${name} ${source})
    set_target_properties(bench_${name} PROPERTIES OUTPUT_NAME ${name})
    target_link_libraries(bench_${name} PRIVATE test_support)
endforeach()
