/* Recorded runs compared, drawn and exported. docs/reports.md has the fields and formats.
 *
 * A `folder` is as wattrun_find_run() gives it. The run may be live, or have been cut off. Output is written whole or
 * not at all.
 */
#ifndef WATTRUN_REPORT_H
#define WATTRUN_REPORT_H

#include <wattrun/value.h>

WATTRUN_BEGIN_DECLS

enum {
    WATTRUN_MOST_RUNS = 24, /* side by side */
};

/* {runs, figures, config, facts, warnings} for two or more runs. Ratios are to the first. */
WATTRUN_API wattrun_status wattrun_compare(const char *const *folders, size_t count, wattrun_value **out,
                                           wattrun_error *err);

typedef struct wattrun_report_options {
    size_t size;
    const char *path; /* by default report.html in a lone run's `wattrun` folder, else wattrun-report.html */
} wattrun_report_options;

/* Writes one HTML file that needs no network. `out`, which may be NULL, gets {path, runs}, each run with its name,
 * run_id, folder, findings and warnings. */
WATTRUN_API wattrun_status wattrun_write_report(const char *const *folders, size_t count,
                                                const wattrun_report_options *options, wattrun_value **out,
                                                wattrun_error *err);

typedef struct wattrun_export_options {
    size_t size;
    const char *format; /* csv, the default, or tensorboard */
    const char *path;   /* needed: a file for CSV, a folder for TensorBoard */
    const char *table;  /* of CSV: tasks, the default, devices or spans */
    /* Rows are joined into intervals of about this length. By default CSV has each row, and TensorBoard's intervals
     * grow from 1 to 30 seconds. */
    double interval_seconds;
    /* Asked often, if it is given. True ends the call with WATTRUN_ERROR_INTERRUPTED. */
    bool (*should_stop)(void *context);
    void *stop_context;
} wattrun_export_options;

/* `summary`, which may be NULL, gets the summary of what was exported, with its warnings. */
WATTRUN_API wattrun_status wattrun_export(const char *folder, const wattrun_export_options *options,
                                          wattrun_value **summary, wattrun_error *err);

WATTRUN_END_DECLS
#endif
