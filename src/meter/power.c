#include "meter/power.h"

#include <math.h>
#include <stdbool.h>

/* So that the ring reaches back further than any window leaves unfolded, however fast the polls. */
static const double CLOSEST_READINGS_SECONDS = 0.015;

static wr_power_point point_at(const wr_power_history *history, uint64_t number)
{
    return history->ring[number % WR_POWER_READINGS];
}

static uint64_t oldest(const wr_power_history *history)
{
    return history->count > WR_POWER_READINGS ? history->count - WR_POWER_READINGS : 0;
}

wr_power_point wr_power_latest(const wr_power_history *history)
{
    return point_at(history, history->count - 1);
}

void wr_power_add(wr_power_history *history, double time, double watts)
{
    if (history->count == 0 || time - wr_power_latest(history).time >= CLOSEST_READINGS_SECONDS)
        history->ring[history->count++ % WR_POWER_READINGS] = (wr_power_point){time, watts};
}

static uint64_t first_after(const wr_power_history *history, double time)
{
    uint64_t low = oldest(history), high = history->count;

    while (low < high) {
        uint64_t middle = low + (high - low) / 2;

        if (point_at(history, middle).time > time)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

static double interpolate(const wr_power_history *history, uint64_t next, double time)
{
    if (next == history->count)
        return wr_power_latest(history).watts;
    wr_power_point right = point_at(history, next);
    if (next == oldest(history))
        return right.watts;
    wr_power_point left = point_at(history, next - 1);
    return left.watts + (right.watts - left.watts) * (time - left.time) / (right.time - left.time);
}

double wr_power_at(const wr_power_history *history, double time)
{
    return interpolate(history, first_after(history, time), time);
}

static void add_doubt(wr_power_summary *summary, const wr_power_history *history, uint64_t next, double seconds,
                      double joules)
{
    wr_power_point left = point_at(history, next - 1), right = point_at(history, next);

    summary->readings++;
    if (right.time - left.time > history->gap_seconds) {
        summary->gap_seconds += seconds;
        summary->gap_joules += joules;
    } else {
        summary->doubt_joules += fabs(right.watts - left.watts) / 2 * seconds;
    }
}

wr_power_summary wr_power_between(const wr_power_history *history, double from, double to)
{
    uint64_t next = first_after(history, from);
    wr_power_point left = {from, interpolate(history, next, from)};
    wr_power_summary summary = {0, 0, left.watts, left.watts};

    for (; left.time < to; next++) {
        bool is_between_readings = next > oldest(history) && next < history->count;
        double time = next < history->count ? fmin(point_at(history, next).time, to) : to;
        wr_power_point right = {time, interpolate(history, next, time)};
        double seconds = right.time - left.time, joules = (left.watts + right.watts) / 2 * seconds;

        summary.joules += joules;
        if (is_between_readings)
            add_doubt(&summary, history, next, seconds, joules);
        summary.least_watts = fmin(summary.least_watts, right.watts);
        summary.most_watts = fmax(summary.most_watts, right.watts);
        left = right;
    }
    return summary;
}
