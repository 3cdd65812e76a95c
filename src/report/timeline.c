#include "report/timeline.h"

#include <math.h>
#include <stdlib.h>

#include "value/documents.h"

enum {
    MOST_BINS = 900, /* about one a pixel */
    STRETCHES_IN_A_BIN = 16,
    MOST_LANES = 12,
};

/* Tasks start within the time that they have to meet. One that seems later than this has a wrong clock. */
static const double LATEST_START_SECONDS = 900;
static const double LONGEST_ATTEMPT_SECONDS = 1e10;

typedef enum rule {
    RATE,     /* of a total, added over tasks */
    MEAN,     /* over time and tasks */
    GPU_MEAN, /* over time and devices */
    PEAK,     /* each task's highest, added */
    HIGHEST,
    SHARE, /* of the time, in the task that has the most */
} rule;

typedef struct channel {
    const char *name;
    rule rule;
    wr_task_figure figure;
} channel;

/* The first three are not read from one figure, or not shown as it is. */
enum {
    JOB_CPU,
    HOTTEST,
    GAP,
    FIRST_PLAIN,
};

static const channel CHANNELS[] = {
    {"job_cpu_pct", RATE, WR_JOB_CPU},
    {"peak_temperature_c", HIGHEST},
    {"gap_share", SHARE},
    {"gpu_watts", RATE, WR_GPU_ENERGY},
    {"cpu_watts", RATE, WR_CPU_ENERGY},
    {"dram_watts", RATE, WR_DRAM_ENERGY},
    {"ane_watts", RATE, WR_ANE_ENERGY},
    {"other_watts", RATE, WR_OTHER_ENERGY},
    {"estimated_cpu_watts", RATE, WR_ESTIMATED_ENERGY},
    {"peak_watts", PEAK, WR_PEAK_POWER},
    {"gpu_utilization_pct", GPU_MEAN, WR_GPU_UTILIZATION},
    {"host_cpu_pct", MEAN, WR_HOST_CPU},
    {"gpu_memory_gb", PEAK, WR_GPU_MEMORY},
    {"job_memory_gb", PEAK, WR_JOB_MEMORY},
    {"mean_temperature_c", GPU_MEAN, WR_GPU_TEMPERATURE},
    {"disk_read_bytes_per_second", RATE, WR_DISK_READ},
    {"disk_write_bytes_per_second", RATE, WR_DISK_WRITE},
    {"network_sent_bytes_per_second", RATE, WR_NETWORK_SENT},
    {"network_received_bytes_per_second", RATE, WR_NETWORK_RECEIVED},
};

enum {
    FIRST_LANE = WR_COUNT(CHANNELS),
    CELLS_IN_A_BIN = FIRST_LANE + MOST_LANES,
};

typedef struct cell {
    double sum, weight; /* absent while the weight is 0 */
    double own;         /* the present task's part of a PEAK or SHARE, or NaN */
} cell;

/* An attempt's part of the axis. Its last bin takes what is left over. */
typedef struct section {
    double start_unix_seconds, seconds, cpus;
    double bin_seconds;
    size_t first_bin, bin_count;
} section;

struct wr_timeline {
    section *sections;
    size_t section_count, bin_count;
    double bin_seconds;
    cell *cells;
    wattrun_value *lanes; /* a span's name to its lane */
};

static rule rule_of(size_t index)
{
    return index < FIRST_LANE ? CHANNELS[index].rule : SHARE;
}

static double delay_of(const section *part, double start_unix_seconds)
{
    double delay = start_unix_seconds - part->start_unix_seconds;

    return delay > 0 && delay < LATEST_START_SECONDS ? delay : 0;
}

static section measure_attempt(const wattrun_value *attempt, const wattrun_value *hosts)
{
    const wattrun_value *journals = wattrun_value_get(attempt, "journals");
    double first = wr_get_number(wattrun_value_at(journals, 0), "start_unix_seconds");
    section part = {first, .bin_seconds = NAN};

    for (size_t i = 0; i < wattrun_value_count(journals); i++) {
        double start = wr_get_number(wattrun_value_at(journals, i), "start_unix_seconds");

        if (!(first - start > LATEST_START_SECONDS / 2))
            part.start_unix_seconds = fmin(part.start_unix_seconds, start);
    }
    for (size_t i = 0; i < wattrun_value_count(journals); i++) {
        const wattrun_value *journal = wattrun_value_at(journals, i);

        part.seconds = fmax(part.seconds, delay_of(&part, wr_get_number(journal, "start_unix_seconds")) +
                                              wr_nested_number(journal, "totals.duration_seconds"));
        part.bin_seconds = fmax(part.bin_seconds, wr_get_number(journal, "interval_seconds"));
    }
    for (size_t i = 0; i < wattrun_value_count(hosts); i++)
        part.cpus += wr_nested_number(wattrun_value_at(hosts, i), "system.job.limit_cpus");
    part.seconds = fmin(part.seconds, LONGEST_ATTEMPT_SECONDS);
    part.bin_seconds = part.bin_seconds >= 1e-3 && part.bin_seconds <= 1e6 ? part.bin_seconds : 1;
    return part;
}

static void lay_out_bins(wr_timeline *timeline, const wr_outline *outline)
{
    const wattrun_value *attempts = wattrun_value_get(outline->record, "attempts");

    for (size_t i = 0; i < timeline->section_count; i++) {
        timeline->sections[i] =
            measure_attempt(wattrun_value_at(attempts, i), wattrun_value_at(outline->host_usages, i));
        timeline->bin_seconds += timeline->sections[i].seconds / MOST_BINS;
    }
    for (section *part = timeline->sections; part < timeline->sections + timeline->section_count; part++) {
        /* A whole number of rows, so that a step stays sharp. */
        part->bin_seconds *= fmax(1, ceil(timeline->bin_seconds / part->bin_seconds));
        part->first_bin = timeline->bin_count;
        part->bin_count = part->seconds > 0 ? (size_t)fmax(1, round(part->seconds / part->bin_seconds)) : 0;
        timeline->bin_count += part->bin_count;
    }
}

static wattrun_value *seconds_by_span(const wattrun_value *host_usages)
{
    wattrun_value *seconds = wr_map();

    for (size_t attempt = 0; attempt < wattrun_value_count(host_usages); attempt++) {
        const wattrun_value *hosts = wattrun_value_at(host_usages, attempt);

        for (size_t host = 0; host < wattrun_value_count(hosts); host++) {
            const wattrun_value *spans = wattrun_value_get(wattrun_value_at(hosts, host), "spans");

            for (size_t i = 0; i < wattrun_value_count(spans); i++) {
                const wattrun_value *span = wattrun_value_at(spans, i);
                const char *name = wr_get_string(span, "name", "");

                wr_set_number(
                    seconds, name,
                    fmax(0, wr_add_present(wr_get_number(seconds, name), wr_get_number(span, "duration_seconds"))));
            }
        }
    }
    return seconds;
}

/* The longest spans, in the order in which they first began. */
static wattrun_value *choose_lanes(const wattrun_value *host_usages)
{
    wattrun_value *seconds = seconds_by_span(host_usages), *lanes = seconds && !seconds->failed ? wr_map() : NULL;

    for (size_t i = 0; lanes && i < seconds->count; i++) {
        double own = wattrun_value_number(wattrun_value_at(seconds, i));
        size_t longer = 0;

        for (size_t other = 0; other < seconds->count && longer < MOST_LANES; other++) {
            double theirs = wattrun_value_number(wattrun_value_at(seconds, other));

            longer += theirs > own || (theirs == own && other < i);
        }
        if (longer < MOST_LANES && lanes->count < MOST_LANES)
            wr_map_set(lanes, wr_key_text(seconds, i), wr_int((int64_t)lanes->count));
    }
    wattrun_value_free(seconds);
    return lanes;
}

static wattrun_status prepare(wr_timeline *timeline, const wr_outline *outline, wattrun_error *err)
{
    timeline->section_count = wattrun_value_count(outline->host_usages);
    timeline->sections = calloc(timeline->section_count + 1, sizeof(section));
    if (!timeline->sections)
        return wr_fail_memory(err);
    lay_out_bins(timeline, outline);
    timeline->cells = calloc(timeline->bin_count * CELLS_IN_A_BIN + 1, sizeof(cell));
    if (!timeline->cells)
        return wr_fail_memory(err);
    for (size_t i = 0; i < timeline->bin_count * CELLS_IN_A_BIN; i++)
        timeline->cells[i].own = NAN;
    return wr_value_finish(choose_lanes(outline->host_usages), &timeline->lanes, err);
}

wattrun_status wr_timeline_open(const wr_outline *outline, wr_timeline **out, wattrun_error *err)
{
    wr_timeline *timeline = calloc(1, sizeof *timeline);
    wattrun_status status = timeline ? prepare(timeline, outline, err) : wr_fail_memory(err);

    *out = status == WATTRUN_OK ? timeline : NULL;
    if (!*out)
        wr_timeline_close(timeline);
    return status;
}

double wr_timeline_grain_seconds(const wr_timeline *timeline)
{
    return timeline->bin_seconds / STRETCHES_IN_A_BIN;
}

/* A stretch, as it lies on its attempt's part of the axis. */
typedef struct placing {
    cell *cells;
    const section *part;
    double from, to;
} placing;

static void add_to_cell(cell *into, rule how, double number, double weight, double seconds)
{
    if (how == SHARE) {
        into->own = wr_add_present(into->own, number * seconds);
    } else if (how == PEAK || how == HIGHEST) {
        into->own = fmax(into->own, number);
    } else {
        into->sum += number * weight * seconds;
        into->weight += weight * seconds;
    }
}

static void spread(const placing *at, size_t index, double number, double weight)
{
    double width = at->part->bin_seconds;
    size_t last = at->part->bin_count - 1;
    rule how = rule_of(index);
    /* Rows stray a little over the edges, and that must not copy a peak into the next bin. */
    double least = how == PEAK || how == HIGHEST ? fmin(at->to - at->from, width) / 4 : 0;

    for (size_t bin = (size_t)fmin(at->from / width, (double)last); isfinite(number) && bin <= last; bin++) {
        double end = bin == last ? INFINITY : (double)(bin + 1) * width;
        double seconds = fmin(at->to, end) - fmax(at->from, (double)bin * width);

        if (seconds > least)
            add_to_cell(&at->cells[bin * CELLS_IN_A_BIN + index], how, number, weight, seconds);
        if (end >= at->to)
            break;
    }
}

/* Every joule lands in some bin, even one from a row that took no time. */
static void spread_gain(placing at, size_t index, const wr_figure *figure, const wr_stretch *stretch)
{
    at.from = fmax(0, fmin(at.from - (stretch->from - figure->since), at.to - 1e-4));
    at.to = fmax(at.to, 1e-4);
    spread(&at, index, figure->gain / (at.to - at.from), 1);
}

static void take_figure(const placing *at, size_t index, const wr_stretch *stretch, double gpus)
{
    const wr_figure *figure = &stretch->task[CHANNELS[index].figure];
    rule how = CHANNELS[index].rule;

    if (how == RATE)
        spread_gain(*at, index, figure, stretch);
    else if (!stretch->is_gap)
        spread(at, index, how == PEAK ? figure->peak : figure->mean, how == GPU_MEAN ? gpus : 1);
}

static section *section_of(const wr_timeline *timeline, const wr_walked_task *task)
{
    /* An attempt may have begun since the outline was read. */
    bool is_known = (size_t)task->attempt < timeline->section_count && timeline->sections[task->attempt].bin_count > 0;

    return is_known ? &timeline->sections[task->attempt] : NULL;
}

void wr_timeline_take(wr_timeline *timeline, const wr_walked_task *task, const wr_stretch *stretch)
{
    section *part = section_of(timeline, task);
    const wattrun_value *spans = wattrun_value_get(stretch->totals, "spans");
    double gpus = fmax(1, wr_get_number(stretch->totals, "device_count")), hottest = NAN;

    if (!part || stretch->to > LONGEST_ATTEMPT_SECONDS)
        return;
    double delay = delay_of(part, task->start_unix_seconds);
    placing at = {timeline->cells + part->first_bin * CELLS_IN_A_BIN, part, delay + stretch->from, delay + stretch->to};
    part->seconds = fmax(part->seconds, at.to);
    for (size_t i = 0; i < FIRST_LANE; i++) {
        if ((i == JOB_CPU || i >= FIRST_PLAIN) && (task->speaks_for_host || CHANNELS[i].figure < WR_HOST_CPU))
            take_figure(&at, i, stretch, gpus);
    }
    for (size_t i = 0; i < stretch->device_count && !stretch->is_gap; i++)
        hottest = fmax(hottest, wr_stretch_device(stretch, i)[WR_DEVICE_TEMPERATURE].peak);
    spread(&at, HOTTEST, hottest, 1);
    spread(&at, GAP, stretch->is_gap ? 1 : NAN, 1);
    for (size_t i = 0; i < stretch->span_count; i++) {
        double share = stretch->spans[i].gain / (stretch->to - stretch->from);
        const wattrun_value *lane =
            share > 0 ? wattrun_value_get(timeline->lanes, wr_get_string(wattrun_value_at(spans, i), "name", ""))
                      : NULL;

        if (lane)
            spread(&at, FIRST_LANE + (size_t)lane->integer, share, 1);
    }
}

void wr_timeline_end_task(wr_timeline *timeline, const wr_walked_task *task)
{
    const section *part = section_of(timeline, task);

    for (size_t i = 0; part && i < part->bin_count * CELLS_IN_A_BIN; i++) {
        cell *at = &timeline->cells[part->first_bin * CELLS_IN_A_BIN + i];

        if (isnan(at->own))
            continue;
        at->sum = rule_of(i % CELLS_IN_A_BIN) == PEAK || at->weight == 0 ? at->sum + at->own : fmax(at->sum, at->own);
        at->weight = 1;
        at->own = NAN;
    }
}

/* Six figures are more than can be seen, and keep the page small. */
static wattrun_value *rounded(double number)
{
    if (!isfinite(number))
        return wr_null();
    double scale = pow(10, fmin(fmax(5 - floor(log10(fabs(number))), 0), 9));
    return wr_float(round(number * scale) / scale);
}

static double bin_end(const section *part, size_t bin)
{
    return bin + 1 == part->bin_count ? part->seconds : (double)(bin + 1) * part->bin_seconds;
}

static double cell_number(const wr_timeline *timeline, const section *part, size_t bin, size_t index)
{
    const cell *at = &timeline->cells[(part->first_bin + bin) * CELLS_IN_A_BIN + index];
    double per_second = at->sum / (bin_end(part, bin) - (double)bin * part->bin_seconds);

    if (at->weight == 0)
        return NAN;
    if (index == JOB_CPU)
        return part->cpus > 0 ? fmin(100 * per_second / part->cpus, 100) : NAN;
    switch (rule_of(index)) {
    case PEAK:
        /* The sum would lack a task. */
        return cell_number(timeline, part, bin, GAP) > 0.75 ? NAN : at->sum;
    case RATE:
        return per_second;
    case SHARE:
        return fmin(per_second, 1);
    case MEAN:
    case GPU_MEAN:
        return at->sum / at->weight;
    default:
        return at->sum;
    }
}

/* One that is absent throughout is left out. */
static void add_series(wattrun_value *map, const char *name, const wr_timeline *timeline, size_t index)
{
    size_t first = 0;

    while (first < timeline->bin_count && timeline->cells[first * CELLS_IN_A_BIN + index].weight == 0)
        first++;
    if (first == timeline->bin_count)
        return;
    wattrun_value *numbers = wr_list();
    for (const section *part = timeline->sections; part < timeline->sections + timeline->section_count; part++) {
        for (size_t bin = 0; bin < part->bin_count; bin++)
            wr_list_add(numbers, rounded(cell_number(timeline, part, bin, index)));
    }
    wr_map_set(map, name, numbers);
}

static void add_axis(wattrun_value *map, const wr_timeline *timeline)
{
    wattrun_value *edges = wr_list(), *attempts = wr_list();
    double offset = 0, ended_unix_seconds = NAN;

    wr_list_add(edges, wr_float(0));
    for (size_t i = 0; i < timeline->section_count; i++) {
        const section *part = &timeline->sections[i];

        if (part->bin_count == 0)
            continue;
        wattrun_value *attempt = wr_map();
        wr_set_count(attempt, "attempt", (double)i);
        wr_set_count(attempt, "first_bin", (double)part->first_bin);
        wr_set_number(attempt, "start_unix_seconds", part->start_unix_seconds);
        /* Unknown if a clock was set back. */
        double pause = part->start_unix_seconds - ended_unix_seconds;
        wr_set_number(attempt, "pause_seconds", pause >= 0 ? pause : NAN);
        wr_list_add(attempts, attempt);
        for (size_t bin = 0; bin < part->bin_count; bin++)
            wr_list_add(edges, wr_float(round((offset + bin_end(part, bin)) * 1e6) / 1e6));
        offset += part->seconds;
        ended_unix_seconds = part->start_unix_seconds + part->seconds;
    }
    wr_map_set(map, "edges_seconds", edges);
    wr_map_set(map, "attempts", attempts);
}

wattrun_value *wr_timeline_value(const wr_timeline *timeline)
{
    wattrun_value *map = wr_map(), *series = wr_map(), *spans = wr_list();

    add_axis(map, timeline);
    for (size_t i = 0; i < FIRST_LANE; i++)
        add_series(series, CHANNELS[i].name, timeline, i);
    for (size_t i = 0; i < timeline->lanes->count; i++) {
        wattrun_value *span = wr_map();

        wr_map_set(span, "name", wr_string(wr_key_text(timeline->lanes, i)));
        add_series(span, "share", timeline, FIRST_LANE + i);
        wr_list_add(spans, span);
    }
    wr_map_set(map, "series", series);
    wr_map_set(map, "spans", spans);
    return map;
}

void wr_timeline_close(wr_timeline *timeline)
{
    if (!timeline)
        return;
    wattrun_value_free(timeline->lanes);
    free(timeline->cells);
    free(timeline->sections);
    free(timeline);
}
