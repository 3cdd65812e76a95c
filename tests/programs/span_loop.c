/* span_loop COUNT RATE: a job of COUNT spans "step" inside one "loop", at RATE a second or, for 0, flat out. Prints the
 * seconds that its marks took. */
#include <stdio.h>
#include <stdlib.h>

#include <wattrun/span.h>

#include "base/clock.h"

int main(int argc, char **argv)
{
    wattrun_marker *marker;
    double spent = 0;

    if (argc != 3 || wattrun_marker_open(&marker, NULL) != WATTRUN_OK)
        return 2;
    long count = strtol(argv[1], NULL, 10);
    double rate = strtod(argv[2], NULL), start = wr_monotonic_seconds();

    wattrun_span_begin(marker, "loop", NULL, 0, NULL);
    for (long i = 0; i < count; i++) {
        if (rate > 0)
            wr_sleep_until(start + (double)i / rate);
        double before = wr_monotonic_seconds();
        wattrun_span_begin(marker, "step", NULL, 0, NULL);
        wattrun_span_end(marker, "step", &(wattrun_count){"tokens", 2}, 1, NULL);
        spent += wr_monotonic_seconds() - before;
    }
    wattrun_span_end(marker, "loop", NULL, 0, NULL);
    wattrun_marker_close(marker);
    printf("%.9f\n", spent);
    return 0;
}
