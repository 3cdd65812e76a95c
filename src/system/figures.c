#include "system/figures.h"

#include <math.h>
#include <stdio.h>

static const double GB = 0x1p30;
/* CPU time comes in ticks of 10 ms, so a rate over less than this is mostly rounding. */
static const double SHORTEST_STRETCH_SECONDS = 0.2;
/* Less other work than these is rounding, or the hum of an idle host. */
static const double LEAST_OTHER_SECONDS = 0.25, LEAST_OTHER_CPUS = 0.05;

enum {
    CPU,
    MEMORY,
    DISK_USED,
    DISK_READ,
    DISK_WRITE,
    NETWORK_SENT,
    NETWORK_RECEIVED,
    JOB_CPU,
    JOB_MEMORY,
    JOB_READ,
    JOB_WRITE,
    JOB_PROCESSES,
    CPU_TOTAL,
    CPU_STOLEN,
    SERIES_COUNT,
};
_Static_assert((int)SERIES_COUNT == (int)WR_SERIES_COUNT, "the header leaves room for each series");

static void add(wr_series *series, double sum, double weight)
{
    series->sum += sum;
    series->weight += weight;
    series->stretch_sum += sum;
    series->stretch_weight += weight;
}

static void add_level(wr_series *series, double level, double seconds)
{
    if (isnan(level))
        return;
    add(series, level * seconds, seconds);
    series->peak = fmax(series->peak, level);
}

/* A total that is unread, or dips while a process changes hands, is caught up with later. */
static double add_total(wr_series *series, double total, double weight)
{
    double growth = fmax(0, total - series->last_total);

    if (!isnan(series->last_total))
        add(series, growth, weight);
    series->last_total = fmax(series->last_total, total);
    return growth;
}

static void add_observation(wr_series *series, const wr_observation *seen, double seconds)
{
    const wattrun_system_reading *host = &seen->host;

    add_total(&series[CPU], host->cpu_busy_seconds, add_total(&series[CPU_TOTAL], host->cpu_total_seconds, seconds));
    add_total(&series[CPU_STOLEN], host->cpu_stolen_seconds, seconds);
    add_level(&series[MEMORY], 100 * (1 - host->memory_available_bytes / host->memory_total_bytes), seconds);
    add_level(&series[DISK_USED], seen->disk_used_pct, seconds);
    add_total(&series[DISK_READ], host->disk_read_bytes, seconds);
    add_total(&series[DISK_WRITE], host->disk_write_bytes, seconds);
    add_total(&series[NETWORK_SENT], host->network_sent_bytes, seconds);
    add_total(&series[NETWORK_RECEIVED], host->network_received_bytes, seconds);
    add_total(&series[JOB_CPU], seen->job.cpu_seconds, seconds);
    add_total(&series[JOB_READ], seen->job.read_bytes, seconds);
    add_total(&series[JOB_WRITE], seen->job.write_bytes, seconds);
    if (seen->job.processes > 0) {
        add_level(&series[JOB_MEMORY], seen->job.memory_bytes / GB, seconds);
        add_level(&series[JOB_PROCESSES], seen->job.processes, seconds);
    }
    if (seen->job.peak_memory_bytes > 0)
        series[JOB_MEMORY].peak = fmax(series[JOB_MEMORY].peak, seen->job.peak_memory_bytes / GB);
}

void wr_system_figures_start(wr_system_figures *figures, const wr_observation *first, wr_limits limits)
{
    *figures = (wr_system_figures){limits, *first, *first, first->host.monotonic_seconds};
    for (size_t i = 0; i < SERIES_COUNT; i++)
        figures->series[i] = (wr_series){.peak = NAN, .last_total = NAN};
    add_observation(figures->series, first, 0);
}

void wr_system_figures_add(wr_system_figures *figures, const wr_observation *observation)
{
    double now = observation->host.monotonic_seconds;

    add_observation(figures->series, observation, now - figures->last.host.monotonic_seconds);
    figures->last = *observation;
    if (now - figures->stretch_start < SHORTEST_STRETCH_SECONDS)
        return;
    figures->stretch_start = now;
    for (wr_series *series = figures->series; series < figures->series + SERIES_COUNT; series++) {
        if (series->stretch_weight > 0)
            series->peak = fmax(series->peak, series->stretch_sum / series->stretch_weight);
        series->stretch_sum = series->stretch_weight = 0;
    }
}

static void set_number(wattrun_value *map, const char *prefix, const char *name, double number)
{
    char key[64];

    snprintf(key, sizeof key, "%s%s", prefix, name);
    wr_map_set(map, key, isfinite(number) ? wr_float(number) : wr_null());
}

static double total_of(const wr_series *series)
{
    return isnan(series->last_total) ? NAN : series->sum;
}

static void set_mean_and_peak(wattrun_value *map, const char *name, const wr_series *series, double scale, double most)
{
    double mean = series->weight > 0 ? series->sum / series->weight * scale : NAN;
    double peak = fmax(mean, series->peak * scale);

    set_number(map, "mean_", name, mean > most ? most : mean);
    set_number(map, "peak_", name, peak > most ? most : peak);
}

static void set_traffic(wattrun_value *map, const char *name, const wr_series *series)
{
    char rate[48];

    snprintf(rate, sizeof rate, "%s_per_second", name);
    set_number(map, "", name, total_of(series));
    set_mean_and_peak(map, rate, series, 1, INFINITY);
}

static wattrun_value *job_value(const wr_system_figures *figures)
{
    const wr_series *series = figures->series;
    wattrun_value *job = wr_map();

    set_number(job, "", "cpu_seconds", total_of(&series[JOB_CPU]));
    set_mean_and_peak(job, "cpus", &series[JOB_CPU], 1, figures->last.host.cpu_count);
    set_number(job, "", "limit_cpus", figures->limits.cpus);
    set_mean_and_peak(job, "memory_gb", &series[JOB_MEMORY], 1, INFINITY);
    set_number(job, "", "limit_memory_gb",
               fmin(figures->limits.memory_bytes, figures->last.host.memory_total_bytes) / GB);
    set_traffic(job, "disk_read_bytes", &series[JOB_READ]);
    set_traffic(job, "disk_write_bytes", &series[JOB_WRITE]);
    set_number(job, "", "peak_processes", series[JOB_PROCESSES].peak);
    return job;
}

wattrun_value *wr_system_figures_value(const wr_system_figures *figures)
{
    const wr_series *series = figures->series;
    const wr_observation *first = &figures->first, *last = &figures->last;
    double busy = total_of(&series[CPU]) - total_of(&series[CPU_STOLEN]);
    double other = busy - total_of(&series[JOB_CPU]) - (last->own_cpu_seconds - first->own_cpu_seconds);
    wattrun_value *system = wr_map();

    set_number(system, "", "duration_seconds", last->host.monotonic_seconds - first->host.monotonic_seconds);
    set_number(system, "", "cpu_count", last->host.cpu_count);
    set_number(system, "", "busy_cpu_seconds", busy < 0 ? 0 : busy);
    set_number(system, "", "other_cpu_seconds", other < 0 ? 0 : other);
    set_mean_and_peak(system, "cpu_pct", &series[CPU], 100, 100);
    set_number(system, "", "memory_total_gb", last->host.memory_total_bytes / GB);
    set_mean_and_peak(system, "memory_pct", &series[MEMORY], 1, 100);
    set_mean_and_peak(system, "disk_used_pct", &series[DISK_USED], 1, 100);
    set_traffic(system, "disk_read_bytes", &series[DISK_READ]);
    set_traffic(system, "disk_write_bytes", &series[DISK_WRITE]);
    set_traffic(system, "network_sent_bytes", &series[NETWORK_SENT]);
    set_traffic(system, "network_received_bytes", &series[NETWORK_RECEIVED]);
    wr_map_set(system, "job", job_value(figures));
    return system;
}

void wr_system_warn_of_other_work(const wattrun_value *system, wattrun_value *warnings)
{
    double other = wr_get_number(system, "other_cpu_seconds");
    double busy = wr_get_number(system, "busy_cpu_seconds");

    if (other > busy / 10 && other > LEAST_OTHER_SECONDS &&
        other > LEAST_OTHER_CPUS * wr_get_number(system, "duration_seconds"))
        wr_warn(warnings, "busy_host",
                "other work took %.0f%% of the CPU time used on this host. It can slow the job, and CPU sensors count "
                "its energy too. For figures to publish, run on an idle host.",
                100 * other / busy);
}
