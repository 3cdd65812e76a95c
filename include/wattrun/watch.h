/* Following a run, or this machine, as it goes. For one thread at a time. docs/reports.md has the fields. */
#ifndef WATTRUN_WATCH_H
#define WATTRUN_WATCH_H

#include <wattrun/value.h>

WATTRUN_BEGIN_DECLS

typedef struct wattrun_watch wattrun_watch;

enum {
    WATTRUN_WATCH_HISTORY = 240
};

/* `folder` is a run's, as wattrun_find_run() gives it. NULL watches this machine's own sensors. */
WATTRUN_API wattrun_status wattrun_watch_open(const char *folder, wattrun_watch **out, wattrun_error *err);

/* The totals so far, and `gauges`, each with its present value and up to `history` values that lead up to it. A run
 * has a value for each row of its record; this machine has one for each call, over the time since the call before.
 * `live` turns false when the run is over. */
WATTRUN_API wattrun_status wattrun_watch_read(wattrun_watch *watch, size_t history, wattrun_value **out,
                                              wattrun_error *err);

WATTRUN_API void wattrun_watch_close(wattrun_watch *watch);

WATTRUN_END_DECLS
#endif
