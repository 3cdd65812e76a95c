/* Prints, as JSON, the median seconds of one reading of the host, and of reading the same files without parsing them.
 */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include <wattrun/system.h>

#include "base/clock.h"
#include "base/error.h"

enum {
    ROUNDS = 2001
};

static const char *const PATHS[] = {"/proc/stat", "/proc/meminfo", "/proc/diskstats", "/proc/net/dev"};

static int compare(const void *a, const void *b)
{
    double first = *(const double *)a, second = *(const double *)b;

    return (first > second) - (first < second);
}

static double median(double *seconds)
{
    qsort(seconds, ROUNDS, sizeof *seconds, compare);
    return seconds[ROUNDS / 2];
}

int main(void)
{
    static double ours[ROUNDS], bare[ROUNDS];
    static char text[1 << 16];
    wattrun_system_reading reading = {.size = sizeof reading};
    wattrun_system *system;
    int files[WR_COUNT(PATHS)];

    for (size_t i = 0; i < WR_COUNT(PATHS); i++) {
        files[i] = open(PATHS[i], O_RDONLY | O_CLOEXEC);
        if (files[i] < 0)
            return 1;
    }
    if (wattrun_system_open(&system, NULL) != WATTRUN_OK)
        return 1;
    /* In turns, so that both meet the same load. */
    for (size_t round = 0; round < ROUNDS; round++) {
        double start = wr_monotonic_seconds();

        for (size_t i = 0; i < WR_COUNT(PATHS); i++) {
            if (pread(files[i], text, sizeof text, 0) < 0)
                return 1;
        }
        double middle = wr_monotonic_seconds();
        if (wattrun_system_read(system, &reading, NULL) != WATTRUN_OK)
            return 1;
        bare[round] = middle - start;
        ours[round] = wr_monotonic_seconds() - middle;
    }
    wattrun_system_close(system);
    printf("{\"reading_seconds\": %.9f, \"bare_seconds\": %.9f}\n", median(ours), median(bare));
    return 0;
}
