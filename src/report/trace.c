#include "report/trace.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/number.h"
#include "record/journal_read.h"
#include "value/documents.h"

/* Rows are rounded, and the last one settles the counters, so a rate over less than this says little. */
static const double SHORTEST_RATE_SECONDS = 0.2;
/* A row that is later than this many intervals, and seconds more, ends a gap. */
static const double GAP_INTERVALS = 2.5, GAP_SECONDS = 2;
static const double ROUNDING_SECONDS = 1e-3;

static const char *const TASK_PATHS[WR_TASK_FIGURES] = {
    [WR_ENERGY] = "energy_joules",
    [WR_GPU_ENERGY] = "gpu_energy_joules",
    [WR_CPU_ENERGY] = "cpu_energy_joules",
    [WR_DRAM_ENERGY] = "dram_energy_joules",
    [WR_ANE_ENERGY] = "ane_energy_joules",
    [WR_OTHER_ENERGY] = "other_energy_joules",
    [WR_PEAK_POWER] = "peak_power_watts",
    [WR_GPU_UTILIZATION] = "mean_utilization_pct",
    [WR_GPU_MEMORY] = "mean_memory_used_gb",
    [WR_GPU_TEMPERATURE] = "mean_temperature_c",
    [WR_JOB_CPU] = "system.job.cpu_seconds",
    [WR_JOB_MEMORY] = "system.job.mean_memory_gb",
    [WR_HOST_CPU] = "system.mean_cpu_pct",
    [WR_HOST_MEMORY] = "system.mean_memory_pct",
    [WR_DISK_USED] = "system.mean_disk_used_pct",
    [WR_DISK_READ] = "system.disk_read_bytes",
    [WR_DISK_WRITE] = "system.disk_write_bytes",
    [WR_NETWORK_SENT] = "system.network_sent_bytes",
    [WR_NETWORK_RECEIVED] = "system.network_received_bytes",
};

static const char *const DEVICE_PATHS[WR_DEVICE_FIGURES] = {
    [WR_DEVICE_ENERGY] = "devices.#.energy_joules",
    [WR_DEVICE_PEAK_POWER] = "devices.#.peak_power_watts",
    [WR_DEVICE_UTILIZATION] = "devices.#.mean_utilization_pct",
    [WR_DEVICE_MEMORY] = "devices.#.mean_memory_used_gb",
    [WR_DEVICE_TEMPERATURE] = "devices.#.mean_temperature_c",
    [WR_DEVICE_MEMORY_BUSY] = "devices.#.mean_memory_busy_pct",
};

static const char *const SPAN_PATHS[] = {"spans.#.duration_seconds"};

/* A figure in the making. */
typedef struct slot {
    double sum, seconds, peak; /* of a level */
    double total, total_at;    /* as of the latest row */
    double before, before_at;  /* as of the last stretch */
    bool has_total;            /* in this stretch */
} slot;

/* The task's own figures, its devices' or its spans'. */
typedef struct family {
    slot *slots;
    wr_figure *figures;
    size_t count, slot_capacity, figure_capacity;
} family;

typedef struct feed {
    size_t column;
    slot *slot;
    bool is_level;
} feed;

enum {
    TASK,
    DEVICES,
    SPANS,
    FAMILIES,
};

static const struct {
    const char *list; /* of the totals, whose items have these figures */
    const char *const *paths;
    size_t count;
} KNOWN[FAMILIES] = {
    {NULL, TASK_PATHS, WR_TASK_FIGURES},
    {"devices", DEVICE_PATHS, WR_DEVICE_FIGURES},
    {"spans", SPAN_PATHS, 1},
};

struct wr_trace {
    wr_journal_reader *reader;
    double interval_seconds, watts_per_cpu;
    family families[FAMILIES];
    feed *feeds;
    size_t feed_count, feed_capacity;
    const wr_row *held; /* ends a gap, which must wait for the stretch before it */
    bool has_rows;      /* in this stretch */
    bool lacks_start;   /* earlier rows were skipped */
    double from, to;
    wattrun_value *totals; /* a copy, since the reader may meet the next before we hand out a stretch */
    wr_stretch stretch;
};

bool wr_is_counted_gpu(const wattrun_value *device)
{
    return wr_get_bool(device, "counted") && strcmp(wr_get_string(device, "component", ""), "gpu") == 0;
}

static bool grow(family *members, size_t count)
{
    if (!wr_array_reserve(&members->slots, &members->slot_capacity, count, sizeof(slot)) ||
        !wr_array_reserve(&members->figures, &members->figure_capacity, count, sizeof(wr_figure)))
        return false;
    while (members->count < count)
        members->slots[members->count++] = (slot){.peak = NAN};
    return true;
}

static bool names_a_level(const char *path)
{
    return strstr(path, "mean_") || strstr(path, "peak_");
}

static slot *find_slot(wr_trace *trace, const wattrun_value *path, bool *is_level)
{
    uint64_t index = (uint64_t)wattrun_value_int(wattrun_value_at(path, 1), 0);
    char text[96] = "";

    for (size_t i = 0, length = 0; i < wattrun_value_count(path); i++, length = strlen(text))
        wr_snprintf(text + length, sizeof text - length, "%s%s", i > 0 ? "." : "",
                    wattrun_value_string(wattrun_value_at(path, i), "#"));
    *is_level = names_a_level(text);
    for (size_t kind = 0; kind < FAMILIES; kind++) {
        for (size_t i = 0; index < trace->families[kind].count / KNOWN[kind].count && i < KNOWN[kind].count; i++) {
            if (KNOWN[kind].paths[i] && strcmp(KNOWN[kind].paths[i], text) == 0)
                return &trace->families[kind].slots[index * KNOWN[kind].count + i];
        }
    }
    return NULL;
}

static wattrun_status take_totals(wr_trace *trace, const wattrun_value *totals, wattrun_error *err)
{
    wattrun_value *copy;

    for (size_t kind = DEVICES; kind < FAMILIES; kind++) {
        size_t items = wattrun_value_count(wattrun_value_get(totals, KNOWN[kind].list));

        if (!grow(&trace->families[kind], items * KNOWN[kind].count))
            return wr_fail_memory(err);
    }
    WR_TRY(wattrun_value_copy(totals, &copy, err));
    wattrun_value_free(trace->totals);
    trace->totals = copy;
    return WATTRUN_OK;
}

static wattrun_status take_columns(wr_trace *trace, const wr_row *row, wattrun_error *err)
{
    trace->feed_count = 0;
    WR_TRY(take_totals(trace, row->totals, err));
    if (!wr_array_reserve(&trace->feeds, &trace->feed_capacity, row->count, sizeof(feed)))
        return wr_fail_memory(err);
    for (size_t i = 0; i < row->count; i++) {
        feed *next = &trace->feeds[trace->feed_count];

        next->column = i;
        next->slot = find_slot(trace, wattrun_value_at(row->columns, i), &next->is_level);
        trace->feed_count += next->slot != NULL;
    }
    return WATTRUN_OK;
}

static double shortest_seconds(const wr_trace *trace)
{
    return fmin(SHORTEST_RATE_SECONDS, trace->interval_seconds / 2);
}

static void set_total(slot *into, double number, double now)
{
    into->total = number;
    into->total_at = now;
    into->has_total = true;
}

static void add_row(wr_trace *trace, const double *values, bool is_gap)
{
    double now = values[0], seconds = is_gap ? 0 : now - trace->to;

    for (const feed *at = trace->feeds; at < trace->feeds + trace->feed_count; at++) {
        double number = values[at->column];
        slot *into = at->slot;

        if (isnan(number))
            continue;
        if (at->is_level) {
            into->sum += number * seconds;
            into->seconds += seconds;
            into->peak = into->peak > number ? into->peak : number;
        } else {
            set_total(into, number, now);
        }
    }
    trace->to = now;
    trace->has_rows = true;
}

static wr_figure close_slot(slot *from, double shortest)
{
    wr_figure figure = {from->seconds > 0 ? from->sum / from->seconds : NAN, from->peak, NAN, NAN, from->before_at};
    double seconds = from->total_at - from->before_at;

    if (from->has_total) {
        figure.total = from->total;
        figure.gain = from->total - from->before;
        if (seconds >= shortest || (from->before_at == 0 && seconds > 0))
            figure.mean = figure.peak = figure.gain < 0 ? 0 : figure.gain / seconds;
    }
    *from = (slot){0, 0, NAN, from->total, from->total_at, from->total, from->total_at};
    return figure;
}

static void add_estimate(wr_figure *task, double watts_per_cpu)
{
    /* As in wr_add_estimate(), a rail that cannot be split holds the CPU. */
    double watts = isnan(task[WR_CPU_ENERGY].total) && isnan(task[WR_OTHER_ENERGY].total) ? watts_per_cpu : NAN;
    wr_figure cpu = task[WR_JOB_CPU];

    task[WR_ESTIMATED_ENERGY] =
        (wr_figure){cpu.mean * watts, cpu.peak * watts, cpu.total * watts, cpu.gain * watts, cpu.since};
}

static const wr_stretch *close_stretch(wr_trace *trace, bool is_gap)
{
    const family *families = trace->families;
    double shortest = shortest_seconds(trace);

    for (const family *members = families; members < families + FAMILIES; members++) {
        for (size_t i = 0; i < members->count; i++)
            members->figures[i] = close_slot(&members->slots[i], shortest);
    }
    add_estimate(families[TASK].figures, trace->watts_per_cpu);
    trace->stretch = (wr_stretch){
        .from = trace->from,
        .to = trace->to,
        .is_gap = is_gap,
        .totals = trace->totals,
        .task = families[TASK].figures,
        .devices = families[DEVICES].figures,
        .device_count = families[DEVICES].count / WR_DEVICE_FIGURES,
        .spans = families[SPANS].figures,
        .span_count = families[SPANS].count,
    };
    trace->from = trace->to;
    trace->has_rows = false;
    return &trace->stretch;
}

static bool ends_gap(const wr_trace *trace, const wr_row *row)
{
    return row->values[0] - trace->to > GAP_INTERVALS * trace->interval_seconds + GAP_SECONDS;
}

wattrun_status wr_trace_next(wr_trace *trace, double seconds, const wr_stretch **stretch, wattrun_error *err)
{
    double least = fmax(shortest_seconds(trace), seconds - fmax(0, trace->interval_seconds) / 2);

    for (*stretch = NULL; !*stretch;) {
        const wr_row *row = trace->held;

        trace->held = NULL;
        if (!row)
            WR_TRY(wr_journal_reader_next(trace->reader, &row, err));
        if (!row)
            break;
        bool is_gap = ends_gap(trace, row);
        if (is_gap && trace->to - trace->from >= shortest_seconds(trace)) {
            trace->held = row;
            *stretch = close_stretch(trace, false);
            break;
        }
        if (row->columns_changed)
            WR_TRY(take_columns(trace, row, err));
        if (row->values[0] < trace->to)
            continue;
        add_row(trace, row->values, is_gap);
        if (trace->lacks_start && is_gap)
            close_stretch(trace, true);
        else if (is_gap || trace->to - trace->from >= least)
            *stretch = close_stretch(trace, is_gap);
        trace->lacks_start = false;
    }
    return WATTRUN_OK;
}

const wr_stretch *wr_trace_rest(wr_trace *trace)
{
    return trace->has_rows ? close_stretch(trace, false) : NULL;
}

static void add_totals(wr_trace *trace, size_t kind, double now)
{
    for (size_t i = 0; i < trace->families[kind].count; i++) {
        const wattrun_value *items = kind == TASK ? NULL : wattrun_value_get(trace->totals, KNOWN[kind].list);
        const char *path = KNOWN[kind].paths[i % KNOWN[kind].count];

        if (!path || names_a_level(path))
            continue;
        double number = kind == TASK
                            ? wr_nested_number(trace->totals, path)
                            : wr_get_number(wattrun_value_at(items, i / KNOWN[kind].count), strrchr(path, '.') + 1);
        if (!isnan(number))
            set_total(&trace->families[kind].slots[i], number, now);
    }
}

wattrun_status wr_trace_catch_up(wr_trace *trace, const wr_stretch **stretch, wattrun_error *err)
{
    wattrun_value *journal;

    *stretch = NULL;
    WR_TRY(wr_value_finish(wr_trace_journal(trace), &journal, err));
    double now = wr_nested_number(journal, "totals.duration_seconds");
    bool is_behind = now > trace->to + ROUNDING_SECONDS;
    wattrun_status status = is_behind ? take_totals(trace, wattrun_value_get(journal, "totals"), err) : WATTRUN_OK;
    wattrun_value_free(journal);
    if (!is_behind || status != WATTRUN_OK)
        return status;
    for (size_t kind = 0; kind < FAMILIES; kind++)
        add_totals(trace, kind, now);
    trace->to = now;
    *stretch = close_stretch(trace, true);
    return WATTRUN_OK;
}

static wattrun_status start(wr_trace *trace, const char *path, size_t tail_bytes, wattrun_error *err)
{
    WR_TRY(wr_journal_reader_open(path, &trace->reader, err));
    wattrun_value *journal = wr_trace_journal(trace);
    double interval = wr_get_number(journal, "interval_seconds");
    bool is_made = journal && grow(&trace->families[TASK], WR_TASK_FIGURES);

    wattrun_value_free(journal);
    trace->interval_seconds = interval > 0 ? interval : NAN;
    trace->watts_per_cpu = NAN;
    trace->lacks_start = tail_bytes != SIZE_MAX;
    return is_made ? wr_journal_reader_keep_tail(trace->reader, tail_bytes, err) : wr_fail_memory(err);
}

wattrun_status wr_trace_open(const char *path, size_t tail_bytes, wr_trace **out, wattrun_error *err)
{
    wr_trace *trace = calloc(1, sizeof *trace);
    wattrun_status status = trace ? start(trace, path, tail_bytes, err) : wr_fail_memory(err);

    *out = status == WATTRUN_OK ? trace : NULL;
    if (!*out)
        wr_trace_close(trace);
    return status;
}

void wr_trace_estimate(wr_trace *trace, double watts_per_cpu)
{
    trace->watts_per_cpu = watts_per_cpu;
}

wattrun_value *wr_trace_journal(const wr_trace *trace)
{
    return wr_journal_reader_value(trace->reader);
}

void wr_trace_close(wr_trace *trace)
{
    if (!trace)
        return;
    for (size_t i = 0; i < FAMILIES; i++) {
        free(trace->families[i].slots);
        free(trace->families[i].figures);
    }
    wr_journal_reader_close(trace->reader);
    wattrun_value_free(trace->totals);
    free(trace->feeds);
    free(trace);
}
