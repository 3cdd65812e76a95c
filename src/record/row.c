#include "record/row.h"

#include <math.h>
#include <string.h>

#include "base/number.h"
#include "value/documents.h"
#include "value/json.h"

/* Where in the totals the next columns are. */
typedef struct place {
    wr_row_text *row;
    const wattrun_value *map;
    char path[48]; /* JSON, each step ending with a comma */
} place;

static void add_number(wr_buffer *out, double number, int decimals)
{
    wr_buffer_add_char(out, ',');
    if (isfinite(number))
        wr_buffer_add_rounded(out, number, number < 0 ? WR_ALL_DIGITS : decimals);
    else
        wr_buffer_add_text(out, "null");
}

/* A field that the totals lack has no column. */
static void add_column(const place *at, const char *field, double number, int decimals)
{
    if (isnan(wr_get_number(at->map, field)))
        return;
    wr_buffer_add_text(&at->row->columns, ",[");
    wr_buffer_add_text(&at->row->columns, at->path);
    wr_json_write_string(&at->row->columns, field, strlen(field));
    wr_buffer_add_char(&at->row->columns, ']');
    add_number(&at->row->values, number, decimals);
}

static void add_total(const place *at, const char *field, int decimals)
{
    add_column(at, field, wr_get_number(at->map, field), decimals);
}

static void add_energy(const place *at)
{
    add_total(at, "energy_joules", 3);
    add_total(at, "uncertainty_joules", 3);
}

/* Samples and devices have these fields in common. */
#define ADD_LEVELS(at, recent)                                                                                         \
    do {                                                                                                               \
        add_column(at, "peak_power_watts", (recent) ? (recent)->peak_power_watts : NAN, 2);                            \
        add_column(at, "mean_utilization_pct", (recent) ? (recent)->mean_utilization_pct : NAN, 1);                    \
        add_column(at, "mean_memory_used_gb", (recent) ? (recent)->mean_memory_used_gb : NAN, 2);                      \
        add_column(at, "mean_temperature_c", (recent) ? (recent)->mean_temperature_c : NAN, 1);                        \
    } while (0)

static void add_sample(wr_row_text *row, const wr_progress *progress)
{
    static const char *const parts[] = {"cpu_energy_joules", "gpu_energy_joules", "dram_energy_joules",
                                        "ane_energy_joules", "other_energy_joules"};
    place at = {row, progress->totals};

    add_total(&at, "duration_seconds", 4);
    add_total(&at, "num_snapshots", 0);
    add_energy(&at);
    for (size_t i = 0; i < WR_COUNT(parts); i++)
        add_total(&at, parts[i], 3);
    ADD_LEVELS(&at, progress->recent);
}

static void add_devices(wr_row_text *row, const wr_progress *progress)
{
    const wattrun_value *devices = wattrun_value_get(progress->totals, "devices");
    const wattrun_device *const *next = progress->recent ? progress->recent->devices : NULL;

    for (size_t i = 0; i < wattrun_value_count(devices); i++) {
        const wattrun_device *recent = next && *next ? *next++ : NULL;
        place at = {row, wattrun_value_at(devices, i)};

        wr_snprintf(at.path, sizeof at.path, "\"devices\",%zu,", i);
        add_energy(&at);
        ADD_LEVELS(&at, recent);
        add_column(&at, "mean_memory_busy_pct", recent ? recent->mean_memory_busy_pct : NAN, 0);
    }
}

static double growth(const wattrun_value *now, const wattrun_value *before, const char *field)
{
    return wr_get_number(now, field) - wr_get_number(before, field);
}

static void add_system(wr_row_text *row, const wr_progress *progress, const wattrun_value *previous)
{
    static const char *const traffic[] = {"disk_read_bytes", "disk_write_bytes", "network_sent_bytes",
                                          "network_received_bytes"};
    place host = {row, wattrun_value_get(progress->totals, "system"), "\"system\","};
    place job = {row, wattrun_value_get(host.map, "job"), "\"system\",\"job\","};
    const wattrun_value *before = wattrun_value_get(previous, "system");
    double cpu_pct = 100 * growth(host.map, before, "busy_cpu_seconds") /
                     (growth(host.map, before, "duration_seconds") * wr_get_number(host.map, "cpu_count"));

    add_total(&host, "duration_seconds", 3);
    add_total(&host, "busy_cpu_seconds", 2);
    add_total(&host, "other_cpu_seconds", 2);
    add_column(&host, "mean_cpu_pct", isfinite(cpu_pct) ? fmin(cpu_pct, 100) : NAN, 1);
    add_column(&host, "mean_memory_pct", progress->memory_pct, 1);
    add_column(&host, "mean_disk_used_pct", progress->disk_used_pct, 1);
    for (size_t i = 0; i < WR_COUNT(traffic); i++) {
        add_total(&host, traffic[i], 0);
        add_total(&job, traffic[i], 0);
    }
    add_total(&job, "cpu_seconds", 3);
    add_column(&job, "mean_memory_gb", progress->job_memory_gb, 4);
}

static void add_spans(wr_row_text *row, const wattrun_value *spans, const wattrun_value *baseline)
{
    for (size_t i = 0; i < wattrun_value_count(spans); i++) {
        const wattrun_value *earlier = wattrun_value_at(baseline, i);
        place at = {row, wattrun_value_at(spans, i)};

        if (earlier && wr_value_equal(at.map, earlier))
            continue;
        wr_snprintf(at.path, sizeof at.path, "\"spans\",%zu,", i);
        add_total(&at, "count", 0);
        add_total(&at, "duration_seconds", 4);
        add_energy(&at);
        add_total(&at, "cpu_seconds", 3);
        at.map = wattrun_value_get(at.map, "counts");
        wr_snprintf(at.path, sizeof at.path, "\"spans\",%zu,\"counts\",", i);
        for (size_t unit = 0; unit < wattrun_value_count(at.map); unit++) {
            double amount = wattrun_value_number(wattrun_value_at(at.map, unit));

            add_column(&at, wr_key_text(at.map, unit), amount, amount == floor(amount) ? 0 : WR_ALL_DIGITS);
        }
    }
}

void wr_row_compose(wr_row_text *row, const wr_progress *progress, const wattrun_value *previous,
                    const wattrun_value *baseline)
{
    wr_buffer_truncate(&row->columns, 0);
    wr_buffer_truncate(&row->values, 0);
    row->columns.failed = row->values.failed = false;
    add_sample(row, progress);
    add_devices(row, progress);
    add_system(row, progress, previous);
    add_spans(row, wattrun_value_get(progress->totals, "spans"), wattrun_value_get(baseline, "spans"));
}
