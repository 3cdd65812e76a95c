/* Prints the median seconds that wattrun_recipe_compose() takes, closing included: compose DIR NAME REPEATS */
#include <stdio.h>
#include <stdlib.h>

#include <wattrun/recipe.h>

#include "base/clock.h"

enum {
    MOST_REPEATS = 1000
};

static int compare_doubles(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

int main(int argc, char **argv)
{
    long repeats = argc == 4 ? strtol(argv[3], NULL, 10) : 0;
    double seconds[MOST_REPEATS];

    if (repeats < 1 || repeats > MOST_REPEATS) {
        fprintf(stderr, "usage: compose DIR NAME REPEATS\n");
        return 2;
    }
    wattrun_recipe_options options = {.size = sizeof options, .config_dir = argv[1], .config_name = argv[2]};
    for (long i = 0; i < repeats; i++) {
        double start = wr_monotonic_seconds();
        wattrun_recipe *recipe;
        wattrun_error err;

        if (wattrun_recipe_compose(&options, &recipe, &err) != WATTRUN_OK) {
            fprintf(stderr, "%s\n", err.message);
            return 1;
        }
        wattrun_recipe_close(recipe);
        seconds[i] = wr_monotonic_seconds() - start;
    }
    qsort(seconds, (size_t)repeats, sizeof *seconds, compare_doubles);
    printf("%.9f\n", seconds[repeats / 2]);
    return 0;
}
