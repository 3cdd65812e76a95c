/* A run's rows, summed over its hosts into a few hundred bins. Attempts are laid end to end. */
#ifndef WR_REPORT_TIMELINE_H
#define WR_REPORT_TIMELINE_H

#include "report/walk.h"

typedef struct wr_timeline wr_timeline;

/* The outline must outlast it. */
wattrun_status wr_timeline_open(const wr_outline *outline, wr_timeline **out, wattrun_error *err);
/* How long a stretch may be without blurring the bins. */
double wr_timeline_grain_seconds(const wr_timeline *timeline);
void wr_timeline_take(wr_timeline *timeline, const wr_walked_task *task, const wr_stretch *stretch);
void wr_timeline_end_task(wr_timeline *timeline, const wr_walked_task *task);
/* {edges_seconds, attempts, series, spans}. Each series, and each span's `share`, has a number or null for each bin.
 * NULL if memory ran out. */
wattrun_value *wr_timeline_value(const wr_timeline *timeline);
void wr_timeline_close(wr_timeline *timeline);

#endif
