#include <string.h>

#include "export/formats.h"

static const double LONGEST_INTERVAL_SECONDS = 1e9;

static wattrun_status check(const wattrun_export_options *options, bool is_csv, wattrun_error *err)
{
    if (!is_csv && strcmp(options->format, "tensorboard") != 0)
        return wr_fail(err, WATTRUN_ERROR_ARGUMENT, "the format is csv or tensorboard, not '%s'", options->format);
    if (!options->path || !*options->path)
        return wr_fail(err, WATTRUN_ERROR_ARGUMENT, "there is no path to export to");
    if (!is_csv && options->table)
        return wr_fail(err, WATTRUN_ERROR_ARGUMENT, "only CSV has tables to choose from");
    if (!(options->interval_seconds >= 0 && options->interval_seconds <= LONGEST_INTERVAL_SECONDS))
        return wr_fail(err, WATTRUN_ERROR_ARGUMENT, "the interval is from 0 to %g seconds, not %g",
                       LONGEST_INTERVAL_SECONDS, options->interval_seconds);
    if (!is_csv && options->interval_seconds > 0 && options->interval_seconds < 1)
        return wr_fail(err, WATTRUN_ERROR_ARGUMENT,
                       "TensorBoard's steps are whole seconds, so the interval is 1 or more");
    return WATTRUN_OK;
}

wattrun_status wattrun_export(const char *folder, const wattrun_export_options *options, wattrun_value **summary,
                              wattrun_error *err)
{
    wattrun_export_options chosen;
    wattrun_value *exported = NULL;
    wr_outline outline;

    if (summary)
        *summary = NULL;
    WR_TRY(wr_options_read(&chosen, sizeof chosen, options, err));
    bool is_csv = !chosen.format || strcmp(chosen.format, "csv") == 0;
    WR_TRY(check(&chosen, is_csv, err));

    wattrun_status status = wr_outline_open(&outline, folder, err);
    if (status == WATTRUN_OK)
        status = (is_csv ? wr_export_csv : wr_export_tensorboard)(&outline, &chosen, &exported, err);
    wr_outline_close(&outline);
    if (status == WATTRUN_OK && summary)
        *summary = exported;
    else
        wattrun_value_free(exported);
    return status;
}
