#include "export/prometheus.h"

#include <math.h>
#include <string.h>

#include "base/clock.h"
#include "base/number.h"
#include "base/text.h"
#include "value/documents.h"

/* What a metric has one series for. */
typedef enum scope {
    TASK,
    COMPONENT,
    DEVICE,         /* all of them */
    COUNTED_DEVICE, /* so that a sum counts each joule once */
    SPAN,
    UNIT,
} scope;

typedef struct metric {
    const char *name; /* a counter's ends in _total */
    scope scope;
    const char *from; /* in the attempt's view: `totals`, `recent`, or NULL for the view itself */
    const char *field;
    double scale;
    const char *help;
} metric;

#define GB 0x1p30
/* As a scale, turns CPU seconds into estimated joules. */
#define ESTIMATE (-1)

static const metric METRICS[] = {
    {"running", TASK, NULL, "running", 1, "1 until the job has ended."},
    {"exit_code", TASK, NULL, "exit_code", 1, "The job's exit status, once it has ended."},
    {"start_timestamp_seconds", TASK, NULL, "start_unix_seconds", 1, "When the attempt began."},
    {"update_timestamp_seconds", TASK, NULL, "now_unix_seconds", 1, "When these figures were written."},
    {"duration_seconds_total", TASK, "totals", "duration_seconds", 1, "Time that the attempt has taken."},
    {"energy_joules_total", COMPONENT, "totals", "energy_joules", 1, "Measured energy. The components do not overlap."},
    {"uncertainty_joules", TASK, "totals", "uncertainty_joules", 1,
     "Bound on the error in the measured energy from sampling and gaps."},
    {"estimated_cpu_energy_joules_total", TASK, "totals", "system.job.cpu_seconds", ESTIMATE,
     "Estimated from CPU time, where no sensor covers the CPU. Not a measurement."},
    {"power_watts", TASK, "recent", "mean_power_watts", 1, "Measured power, over the last row of the record."},
    {"job_cpu_seconds_total", TASK, "totals", "system.job.cpu_seconds", 1, "CPU time of the job's processes."},
    {"job_memory_bytes", TASK, "recent", "job_memory_gb", GB, "Memory of the job's processes."},
    {"device_energy_joules_total", COUNTED_DEVICE, "totals", "energy_joules", 1, "A device's measured energy."},
    {"device_power_watts", COUNTED_DEVICE, "recent", "mean_power_watts", 1,
     "A device's power, over the last row of the record."},
    {"device_utilization_ratio", DEVICE, "recent", "mean_utilization_pct", 0.01,
     "Share of the time that a device was busy."},
    {"device_memory_used_bytes", DEVICE, "recent", "mean_memory_used_gb", GB, "A device's memory in use."},
    {"device_temperature_celsius", DEVICE, "recent", "mean_temperature_c", 1, "A device's temperature."},
    {"spans_total", SPAN, "totals", "count", 1, "Times that a span has been run."},
    {"span_duration_seconds_total", SPAN, "totals", "duration_seconds", 1, "Time inside a span."},
    {"span_energy_joules_total", SPAN, "totals", "energy_joules", 1, "Measured energy inside a span."},
    {"span_estimated_cpu_energy_joules_total", SPAN, "totals", "cpu_seconds", ESTIMATE,
     "Estimated from CPU time inside a span. Not a measurement."},
    {"span_work_total", UNIT, "totals", NULL, 1, "Units of work that a span has counted."},
};

static const char *const COMPONENTS[] = {"cpu", "gpu", "dram", "ane", "other"};

typedef struct writing {
    wr_metrics *metrics;
    const metric *metric;
    wattrun_value *series;
    wr_buffer *out;
    wr_buffer line;
    bool has_heading;
    /* Of the attempt in hand. */
    int attempt;
    const char *host;
    double watts_per_cpu;
} writing;

/* Prometheus refuses the whole file for one byte that is not UTF-8. */
static void add_label(wr_buffer *line, const char *name, const char *text)
{
    wr_buffer_printf(line, ",%s=\"", name);
    for (size_t length; *text; text += length > 0 ? length : 1) {
        uint32_t point;

        length = wr_utf8_decode(text, strnlen(text, 4), &point);
        if (length == 0)
            wr_buffer_printf(line, "\\\\x%02x", (unsigned char)*text);
        else if (strchr("\\\"\n", *text))
            wr_buffer_printf(line, "\\%c", *text == '\n' ? 'n' : *text);
        else
            wr_buffer_add(line, text, length);
    }
    wr_buffer_add_char(line, '"');
}

static bool is_counter(const metric *which)
{
    return wr_text_ends_with(which->name, "_total");
}

/* `labels` are names and their texts in turn, ending with NULL. */
static void add_sample(writing *self, double number, const char *const *labels)
{
    const wr_metrics *metrics = self->metrics;
    const metric *which = self->metric;
    wr_buffer *line = &self->line;

    number *= which->scale == ESTIMATE ? self->watts_per_cpu : which->scale;
    if (!isfinite(number))
        return;
    wr_buffer_truncate(line, 0);
    wr_buffer_printf(line, "wattrun_%s{attempt=\"%d\",task=\"%d\"", which->name, self->attempt, metrics->task);
    add_label(line, "name", metrics->name);
    if (metrics->run_id)
        add_label(line, "run_id", metrics->run_id);
    add_label(line, "host", self->host);
    for (; labels && *labels; labels += 2)
        add_label(line, labels[0], labels[1]);

    const char *series = wr_buffer_text(line);
    if (wr_map_get(self->series, series))
        return;
    /* A total may settle a little lower, and Prometheus would take that for a reset and count it all again. */
    if (is_counter(which))
        number = fmax(number, wr_get_number(metrics->series, series));
    wr_set_number(self->series, series, number);
    if (!self->has_heading)
        wr_buffer_printf(self->out, "# HELP wattrun_%s %s\n# TYPE wattrun_%s %s\n", which->name, which->help,
                         which->name, is_counter(which) ? "counter" : "gauge");
    self->has_heading = true;
    wr_buffer_printf(self->out, "%s} %.15g\n", series, number);
}

static void add_components(writing *self, const wattrun_value *usage)
{
    char field[48];

    for (size_t i = 0; i < WR_COUNT(COMPONENTS); i++) {
        wr_snprintf(field, sizeof field, "%s_%s", COMPONENTS[i], self->metric->field);
        add_sample(self, wr_get_number(usage, field), (const char *[]){"component", COMPONENTS[i], NULL});
    }
}

static void add_devices(writing *self, const wattrun_value *devices)
{
    for (size_t i = 0; i < wattrun_value_count(devices); i++) {
        const wattrun_value *device = wattrun_value_at(devices, i);

        if (self->metric->scope == DEVICE || wr_get_bool(device, "counted"))
            add_sample(self, wr_get_number(device, self->metric->field),
                       (const char *[]){"component", wr_get_string(device, "component", ""), "device",
                                        wr_get_string(device, "id", ""), "device_name",
                                        wr_get_string(device, "name", ""), NULL});
    }
}

static void add_spans(writing *self, const wattrun_value *spans)
{
    for (size_t i = 0; i < wattrun_value_count(spans); i++) {
        const wattrun_value *span = wattrun_value_at(spans, i), *counts = wattrun_value_get(span, "counts");
        const char *name = wr_get_string(span, "name", "");

        if (self->metric->scope == SPAN)
            add_sample(self, wr_get_number(span, self->metric->field), (const char *[]){"span", name, NULL});
        for (size_t unit = 0; self->metric->scope == UNIT && unit < wattrun_value_count(counts); unit++)
            add_sample(self, wattrun_value_number(wattrun_value_at(counts, unit)),
                       (const char *[]){"span", name, "unit", wr_key_text(counts, unit), NULL});
    }
}

static void add_attempt(writing *self, int attempt, const wattrun_value *view, double watts_per_cpu)
{
    const metric *which = self->metric;
    const wattrun_value *source = which->from ? wattrun_value_get(view, which->from) : view;

    self->attempt = attempt;
    self->host = wr_get_string(view, "host", "");
    self->watts_per_cpu = wr_estimate_rate(wattrun_value_get(view, "totals"), watts_per_cpu);
    if (which->scope == TASK)
        add_sample(self, wr_nested_number(source, which->field), NULL);
    else if (which->scope == COMPONENT)
        add_components(self, source);
    else if (which->scope == DEVICE || which->scope == COUNTED_DEVICE)
        add_devices(self, wattrun_value_get(source, "devices"));
    else if (!wr_get_bool(source, "dropped_marks"))
        add_spans(self, wattrun_value_get(source, "spans"));
}

/* Attempts on other hosts have left their files there. */
static void add_earlier_attempts(writing *self, const char *host)
{
    const wr_metrics *metrics = self->metrics;

    for (int attempt = 0; attempt < metrics->attempt; attempt++) {
        wr_past past = wr_past_of(metrics->history, attempt, metrics->task);

        if (past.journal && strcmp(wr_get_string(past.journal, "host", ""), host) == 0)
            add_attempt(self, attempt, past.journal, past.watts_per_cpu);
    }
}

void wr_metrics_write(wr_metrics *metrics, const wattrun_value *journal, wr_buffer *out)
{
    writing self = {metrics, .series = wr_map(), .out = out};
    wattrun_value *view = wr_value_copy(journal);

    wr_set_number(view, "running", wr_get_bool(journal, "live"));
    wr_copy_field(view, wattrun_value_get(journal, "end"), "exit_code");
    wr_set_number(view, "now_unix_seconds", wr_unix_seconds());
    for (self.metric = METRICS; self.metric < METRICS + WR_COUNT(METRICS); self.metric++) {
        self.has_heading = false;
        if (is_counter(self.metric) && self.metric->scope <= COMPONENT)
            add_earlier_attempts(&self, wr_get_string(journal, "host", ""));
        add_attempt(&self, metrics->attempt, view, metrics->watts_per_cpu);
    }
    out->failed |= !view || view->failed || !self.series || self.series->failed || self.line.failed;
    wattrun_value_free(out->failed ? self.series : metrics->series);
    if (!out->failed)
        metrics->series = self.series;
    wattrun_value_free(view);
    wr_buffer_free(&self.line);
}

static int stem_length(const char *path)
{
    return (int)(strlen(path) - (wr_text_ends_with(path, WR_METRICS_SUFFIX) ? strlen(WR_METRICS_SUFFIX) : 0));
}

char *wr_metrics_path(const char *path, int task)
{
    int length = stem_length(path);

    return task == 0 ? strdup(path) : wr_format("%.*s.task-%d%s", length, path, task, path + length);
}

char *wr_metrics_default_name(const char *path)
{
    const char *slash = strrchr(path, '/'), *name = slash ? slash + 1 : path;

    return strndup(name, (size_t)stem_length(name));
}
