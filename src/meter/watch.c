#include "meter/watch.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"

/* Of the larger of the two, as in the meter's own warning. */
static const double DOUBTFUL_SHARE = 0.25;
static const double MOST_WATTS_ACROSS_A_WRAP = 4000;

void wr_watch_init(wr_watch *watch, const wr_sensor *sensor)
{
    *watch = (wr_watch){.sensor = *sensor, .watts = NAN};
}

static void note_change(wr_watch_series *series, double time)
{
    if (series->changes == 0)
        series->first_change_at = time;
    else
        series->intervals[(series->changes - 1) % WR_WATCH_INTERVALS] = time - series->last_change_at;
    series->changes++;
    series->last_change_at = time;
}

static double integrated_until(const wr_watch *watch, double time)
{
    return watch->integrated_joules + watch->watts * (time - watch->watts_at);
}

static double joules_to(wr_watch *watch, uint64_t count, double time)
{
    const wr_sensor *sensor = &watch->sensor;

    if (count >= watch->count)
        return (double)(count - watch->count) * sensor->joules_per_count;
    double joules = (double)(sensor->count_range - watch->count + count) * sensor->joules_per_count;
    double seconds = 1 + (watch->counter.changes > 0 ? time - watch->counter.last_change_at : 0);
    bool wrapped = watch->count <= sensor->count_range && joules <= MOST_WATTS_ACROSS_A_WRAP * seconds;

    watch->wraps += wrapped;
    watch->falls += !wrapped;
    return wrapped ? joules : NAN;
}

static void observe_count(wr_watch *watch, uint64_t count, double time)
{
    if (watch->has_count && count != watch->count) {
        double joules = joules_to(watch, count, time);

        watch->integrated_at_last_change = integrated_until(watch, time);
        if (watch->counter.changes == 0)
            watch->integrated_at_first_change = watch->integrated_at_last_change;
        else
            watch->counted_joules += joules;
        note_change(&watch->counter, time);
    }
    watch->has_count = true;
    watch->count = count;
}

static void observe_power(wr_watch *watch, double watts, double time)
{
    if (!isnan(watch->watts)) {
        watch->integrated_joules = integrated_until(watch, time);
        watch->integrated_seconds += time - watch->watts_at;
        if (watts != watch->watts)
            note_change(&watch->power, time);
    }
    watch->watts = watts;
    watch->watts_at = time;
}

void wr_watch_observe(wr_watch *watch, unsigned wanted, const wr_reading *reading, double time, double call_seconds)
{
    wr_watch_series *series = wanted == WR_READ_COUNTER ? &watch->counter
                              : wanted == WR_READ_POWER ? &watch->power
                                                        : &watch->gauges;

    watch->lost |= reading->lost;
    watch->has_slept |= reading->asleep;
    watch->has_rested |= reading->at_rest;
    if (reading->asleep) {
        watch->watts = NAN;
        return;
    }
    series->reads++;
    series->call_seconds += call_seconds;
    series->longest_call_seconds = fmax(series->longest_call_seconds, call_seconds);
    if (reading->problem[0])
        wr_text_copy(watch->problem, sizeof watch->problem, reading->problem);
    if (wanted == WR_READ_COUNTER && reading->has_count)
        observe_count(watch, reading->count, time);
    else if (wanted == WR_READ_POWER && !isnan(reading->watts))
        observe_power(watch, reading->watts, time);
    else
        series->failures += wanted != WR_READ_GAUGES || reading->problem[0];
}

static int ascending(const void *left, const void *right)
{
    double a = *(const double *)left;
    double b = *(const double *)right;

    return (a > b) - (a < b);
}

/* The median, which a few late reads do not move. */
static double period_of(const wr_watch_series *series)
{
    double sorted[WR_WATCH_INTERVALS];

    if (series->changes < 2)
        return NAN;
    size_t count = series->changes - 1 < WR_WATCH_INTERVALS ? series->changes - 1 : WR_WATCH_INTERVALS;
    memcpy(sorted, series->intervals, count * sizeof *sorted);
    qsort(sorted, count, sizeof *sorted, ascending);
    return sorted[count / 2];
}

static double counter_watts(const wr_watch *watch)
{
    const wr_watch_series *counter = &watch->counter;

    return counter->changes < 2 ? NAN : watch->counted_joules / (counter->last_change_at - counter->first_change_at);
}

/* Both over the same time: from the counter's first change to its last. */
static double counter_to_power_ratio(const wr_watch *watch)
{
    double integrated = watch->integrated_at_last_change - watch->integrated_at_first_change;

    return watch->counter.changes >= 2 && integrated > 0 && !watch->has_slept ? watch->counted_joules / integrated
                                                                              : NAN;
}

static const char *verdict_on(const wr_watch *watch, double seconds)
{
    double ratio = counter_to_power_ratio(watch);
    bool stood_still =
        watch->sensor.counter_method && !watch->has_rested &&
        (watch->counter.changes == 0 || watch->counter.last_change_at < seconds - 1 - 2 * watch->sensor.tick_seconds);

    if (watch->hung)
        return "hung";
    if (watch->lost)
        return "lost";
    if (watch->counter.failures + watch->power.failures + watch->gauges.failures > 0)
        return "failing";
    if (watch->has_slept)
        return "asleep";
    if (watch->falls > 0)
        return "backwards";
    if (stood_still)
        return seconds < 2 * watch->sensor.tick_seconds ? "too_short" : "frozen";
    return fmin(ratio, 1 / ratio) < 1 - DOUBTFUL_SHARE ? "disagrees" : "ok";
}

static wattrun_value *number_or_null(double number)
{
    return isfinite(number) ? wr_float(number) : wr_null();
}

static wattrun_value *calls_to_value(const wr_watch_series *series)
{
    wattrun_value *map = wr_map();

    wr_map_set(map, "reads", wr_int((int64_t)series->reads));
    wr_map_set(map, "failures", wr_int((int64_t)series->failures));
    wr_map_set(map, "mean_call_seconds",
               number_or_null(series->reads ? series->call_seconds / (double)series->reads : NAN));
    wr_map_set(map, "peak_call_seconds", number_or_null(series->reads ? series->longest_call_seconds : NAN));
    return map;
}

static wattrun_value *series_to_value(const wr_watch_series *series, double watts)
{
    wattrun_value *map = calls_to_value(series);

    wr_map_set(map, "changes", wr_int((int64_t)series->changes));
    wr_map_set(map, "period_seconds", number_or_null(period_of(series)));
    wr_map_set(map, "mean_power_watts", number_or_null(watts));
    return map;
}

static wattrun_value *counter_to_value(const wr_watch *watch)
{
    wattrun_value *map = series_to_value(&watch->counter, counter_watts(watch));

    wr_map_set(map, "wraps", wr_int((int64_t)watch->wraps));
    wr_map_set(map, "falls", wr_int((int64_t)watch->falls));
    return map;
}

wattrun_value *wr_watch_to_value(const wr_watch *watch, bool counted, double seconds)
{
    const wr_sensor *sensor = &watch->sensor;
    double read_watts =
        watch->integrated_seconds > 0 ? watch->integrated_joules / watch->integrated_seconds : watch->watts;
    wattrun_value *map = wr_map();

    wr_map_set(map, "id", wr_string(sensor->id));
    wr_map_set(map, "name", wr_string(sensor->name));
    wr_map_set(map, "vendor", wr_string(wr_vendor_name(sensor->vendor)));
    wr_map_set(map, "component", wr_string(wr_component_name(sensor->component)));
    wr_map_set(map, "method", wr_string(sensor->counter_method ? sensor->counter_method : "polling"));
    wr_map_set(map, "counted", wr_bool(counted));
    wr_map_set(map, "note", wr_string(sensor->note));
    wr_map_set(map, "verdict", wr_string(verdict_on(watch, seconds)));
    wr_map_set(map, "problem", wr_string(watch->problem[0] ? watch->problem : NULL));
    wr_map_set(map, "counter", sensor->counter_method ? counter_to_value(watch) : wr_null());
    wr_map_set(map, "power", sensor->has_power ? series_to_value(&watch->power, read_watts) : wr_null());
    wr_map_set(map, "gauges", sensor->has_gauges ? calls_to_value(&watch->gauges) : wr_null());
    wr_map_set(map, "counter_to_power_ratio", number_or_null(counter_to_power_ratio(watch)));
    return map;
}
