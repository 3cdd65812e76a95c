#include "export/scalars.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/number.h"
#include "export/figures.h"
#include "value/documents.h"

/* A short run needs fine steps, and a long one few. An interval is this share of the time so far. */
static const double INTERVAL_SHARE = 1.0 / 30, LONGEST_INTERVAL_SECONDS = 30;
static const double LAST_STEP = 1e15;
#define PER_MB 0x1p-20

static const struct {
    const char *tag;
    wr_task_figure figure;
    double scale;
} MEANS[] = {
    {"System/power.mean_w", WR_ENERGY, 1},
    {"System/cpu.usage_percent", WR_HOST_CPU, 1},
    {"System/memory.usage_percent", WR_HOST_MEMORY, 1},
    {"System/disk.usage_percent", WR_DISK_USED, 1},
    {"System/disk.io_read_mbs", WR_DISK_READ, PER_MB},
    {"System/disk.io_write_mbs", WR_DISK_WRITE, PER_MB},
    {"System/network.network_sent_mbs", WR_NETWORK_SENT, PER_MB},
    {"System/network.network_recv_mbs", WR_NETWORK_RECEIVED, PER_MB},
};

static const struct {
    const char *name;
    wr_device_figure figure;
    const char *whole; /* the device's field of which it is given as a percentage, if any */
} GPU_MEANS[] = {
    {"usage_percent", WR_DEVICE_UTILIZATION},
    {"memory_usage_percent", WR_DEVICE_MEMORY_BUSY},
    {"memory_allocated_percent", WR_DEVICE_MEMORY, "memory_total_gb"},
    {"temperature_c", WR_DEVICE_TEMPERATURE},
    {"power_usage_w", WR_DEVICE_ENERGY},
    {"power_usage_percent", WR_DEVICE_ENERGY, "power_limit_watts"},
};

/* Steps and totals go on from the attempts that wrote in the same folder. */
static void carry_on(wr_scalars *scalars, const wr_scalars_options *options)
{
    for (int attempt = 0; attempt < options->attempt; attempt++) {
        wr_past past = wr_past_of(options->history, attempt, options->task);
        const wattrun_value *totals = wattrun_value_get(past.journal, "totals");
        double estimated =
            wr_nested_number(totals, "system.job.cpu_seconds") * wr_estimate_rate(totals, past.watts_per_cpu);

        if (past.was_alone != options->is_alone)
            continue;
        /* An attempt's last stretch, however short, has a step of its own. */
        scalars->earlier_steps =
            wr_add_present(scalars->earlier_steps, round(wr_get_number(totals, "duration_seconds")) + 1);
        scalars->earlier_joules = wr_add_present(scalars->earlier_joules, wr_get_number(totals, "energy_joules"));
        scalars->earlier_estimated_joules = wr_add_present(scalars->earlier_estimated_joules, estimated);
    }
}

static void plan_next(wr_scalars *scalars, double seconds)
{
    double interval = scalars->interval_seconds;

    if (interval == 0)
        interval = fmin(fmax(floor(seconds * INTERVAL_SHARE), 1), LONGEST_INTERVAL_SECONDS);
    /* Stretches that fell short would let the steps run ahead of the clock. */
    scalars->next_seconds = interval + fmax(0, scalars->last_second - seconds);
}

wattrun_status wr_scalars_open(wr_scalars *scalars, const wr_scalars_options *options, wattrun_error *err)
{
    double start =
        options->start_unix_seconds > 0 && options->start_unix_seconds < 1e11 ? options->start_unix_seconds : 0;

    *scalars = (wr_scalars){.interval_seconds = options->interval_seconds, .start_unix_seconds = start};
    wr_tfevents_open(&scalars->events, start);
    carry_on(scalars, options);
    plan_next(scalars, 0);
    scalars->folder = options->is_alone ? strdup(options->top) : wr_format("%s/task-%d", options->top, options->task);
    /* TensorBoard reads a folder's files in the order of their names. */
    if (scalars->folder)
        scalars->path =
            wr_format("%s/events.out.tfevents.%010.0f.wattrun.%04d", scalars->folder, floor(start), options->attempt);
    return scalars->path ? WATTRUN_OK : wr_fail_memory(err);
}

static void add_gpus(wr_tfevents *events, const wr_stretch *stretch)
{
    char tag[80];

    for (size_t i = 0, number = 0; i < stretch->device_count; i++) {
        const wattrun_value *facts = wr_stretch_device_facts(stretch, i);

        if (!wr_is_shown_as_gpu(facts))
            continue;
        for (size_t at = 0; at < WR_COUNT(GPU_MEANS); at++) {
            double scale = GPU_MEANS[at].whole ? 100 / wr_get_number(facts, GPU_MEANS[at].whole) : 1;

            wr_snprintf(tag, sizeof tag, "System/gpu.%s/device_%zu", GPU_MEANS[at].name, number);
            wr_tfevents_add_scalar(events, tag, wr_stretch_device(stretch, i)[GPU_MEANS[at].figure].mean * scale);
        }
        number++;
    }
}

void wr_scalars_add(wr_scalars *scalars, const wr_stretch *stretch)
{
    wr_tfevents *events = &scalars->events;
    const wr_figure *task = stretch->task;

    wr_tfevents_add_scalar(events, "System/energy.joules", scalars->earlier_joules + task[WR_ENERGY].total);
    wr_tfevents_add_scalar(events, "System/energy.estimated_cpu_joules",
                           scalars->earlier_estimated_joules + task[WR_ESTIMATED_ENERGY].total);
    wr_tfevents_add_scalar(events, "System/power.peak_w", wr_peak_watts(&task[WR_PEAK_POWER], &task[WR_ENERGY]));
    for (size_t i = 0; i < WR_COUNT(MEANS); i++)
        wr_tfevents_add_scalar(events, MEANS[i].tag, task[MEANS[i].figure].mean * MEANS[i].scale);
    add_gpus(events, stretch);
    /* TensorBoard takes a step that does not advance for a restart, and drops what it had. */
    scalars->last_second = fmax(scalars->last_second + 1, round(stretch->to));
    wr_tfevents_end_step(events, (int64_t)fmin(scalars->earlier_steps + scalars->last_second, LAST_STEP),
                         scalars->start_unix_seconds + stretch->to);
    plan_next(scalars, stretch->to);
}

void wr_scalars_close(wr_scalars *scalars)
{
    wr_tfevents_close(&scalars->events);
    free(scalars->folder);
    free(scalars->path);
    *scalars = (wr_scalars){0};
}
