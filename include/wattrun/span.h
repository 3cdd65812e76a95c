/* Spans: named stretches of a job, with counts of the work done in them.
 *
 * The job only sends a timestamp to the wattrun that started it, and never waits for it. Spans may nest and overlap.
 * For each name and host, the union of all stretches is metered and their counts are summed.
 */
#ifndef WATTRUN_SPAN_H
#define WATTRUN_SPAN_H

#include <wattrun/base.h>

WATTRUN_BEGIN_DECLS

/* The line to the supervisor. Any thread may use it, and so may a child of fork(). */
typedef struct wattrun_marker wattrun_marker;

/* Names and units are not empty. */
enum {
    WATTRUN_SPAN_NAME_BYTES = 128,
    WATTRUN_SPAN_UNIT_BYTES = 32,
    WATTRUN_SPAN_COUNTS = 8,
};

typedef struct wattrun_count {
    const char *unit; /* such as "tokens" */
    double amount;    /* finite, and not negative */
} wattrun_count;

/* Succeeds outside a run too: marks are then checked and go nowhere. */
WATTRUN_API wattrun_status wattrun_marker_open(wattrun_marker **out, wattrun_error *err);
/* Whether marks go anywhere. */
WATTRUN_API bool wattrun_marker_is_connected(const wattrun_marker *marker);
WATTRUN_API void wattrun_marker_close(wattrun_marker *marker);

/* Either edge may carry counts. These fail only for bad arguments. A mark that finds the line full is dropped, and the
 * run's summary says so. */
WATTRUN_API wattrun_status wattrun_span_begin(wattrun_marker *marker, const char *name, const wattrun_count *counts,
                                              size_t count, wattrun_error *err);
WATTRUN_API wattrun_status wattrun_span_end(wattrun_marker *marker, const char *name, const wattrun_count *counts,
                                            size_t count, wattrun_error *err);

WATTRUN_END_DECLS
#endif
