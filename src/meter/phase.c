#include "meter/phase.h"

#include <math.h>
#include <string.h>

/* Shares of the period. */
static const double WIDEST_SINGLE_TICK = 0.9; /* a wider bracket may hold two ticks */
static const double WIDEST_TO_LOCK = 0.8;     /* if every read sees a change, the ticks are faster than the reads */
static const double MOST_JITTER = 0.15;       /* more than this is drift, and the older ticks are let go */
static const double LEAST_JITTER = 0.01;

enum {
    BISECTIONS = 20
};

/* `slope` tells which way the misfit, earliest - latest, grows with the period. */
static wr_grid grid_for(const wr_phase *phase, double period, double *slope)
{
    wr_grid grid = {period, -INFINITY, INFINITY};
    double earliest_tick = 0, latest_tick = 0;

    for (const wr_bracket *bracket = phase->run; bracket < phase->run + phase->count; bracket++) {
        double offset = bracket->tick * period;

        if (bracket->after - offset > grid.earliest) {
            grid.earliest = bracket->after - offset;
            earliest_tick = bracket->tick;
        }
        if (bracket->before - offset < grid.latest) {
            grid.latest = bracket->before - offset;
            latest_tick = bracket->tick;
        }
    }
    *slope = latest_tick - earliest_tick;
    return grid;
}

static double misfit(wr_grid grid)
{
    return grid.earliest - grid.latest;
}

/* The misfit is convex in the period. */
static wr_grid best_grid(const wr_phase *phase, double shortest, double longest)
{
    wr_grid grid = {0};
    double slope;

    for (int i = 0; i < BISECTIONS; i++) {
        grid = grid_for(phase, (shortest + longest) / 2, &slope);
        *(slope > 0 ? &longest : &shortest) = grid.period;
    }
    return grid;
}

/* The grid nearest to the period `outside` whose misfit is still allowed. */
static wr_grid farthest_fit(const wr_phase *phase, wr_grid inside, double outside, double allowed)
{
    double slope;

    for (int i = 0; i < BISECTIONS / 2; i++) {
        wr_grid grid = grid_for(phase, (inside.period + outside) / 2, &slope);

        if (misfit(grid) <= allowed)
            inside = grid;
        else
            outside = grid.period;
    }
    return inside;
}

static double middle(const wr_bracket *bracket)
{
    return (bracket->after + bracket->before) / 2;
}

static double mean_width(const wr_phase *phase)
{
    double total = 0;

    for (size_t i = 0; i < phase->count; i++)
        total += phase->run[i].before - phase->run[i].after;
    return total / (double)phase->count;
}

static void forget_oldest(wr_phase *phase, size_t count)
{
    phase->count -= count;
    memmove(phase->run, phase->run + count, phase->count * sizeof *phase->run);
    for (size_t i = phase->count; i-- > 0;)
        phase->run[i].tick -= phase->run[0].tick;
}

/* False if no grid fits the whole run. */
static bool fit(wr_phase *phase)
{
    const wr_bracket *first = &phase->run[0];
    const wr_bracket *last = &phase->run[phase->count - 1];
    double rough = (middle(last) - middle(first)) / last->tick;
    double reach = (last->before - last->after + first->before - first->after + rough * MOST_JITTER) / last->tick;
    double slope;

    if (mean_width(phase) > WIDEST_TO_LOCK * rough) {
        if (phase->count >= 4 || rough < phase->period / 4)
            phase->period = rough;
        return true;
    }
    wr_grid best = best_grid(phase, fmax(rough - reach, rough / 4), rough + reach);
    double allowed = fmax(misfit(best), 0);
    if (allowed > MOST_JITTER * rough)
        return false;
    phase->grids[0] = farthest_fit(phase, best, fmax(rough - reach, rough / 4), allowed);
    phase->grids[2] = farthest_fit(phase, best, rough + reach, allowed);

    /* A short run says little about the period, so one that is already known stands for as long as it fits. */
    double margin = (phase->grids[2].period - phase->grids[0].period) / 4;
    if (!phase->learnt || phase->period < phase->grids[0].period + margin ||
        phase->period > phase->grids[2].period - margin)
        phase->period = (phase->grids[0].period + phase->grids[2].period) / 2;
    phase->grids[1] = grid_for(phase, phase->period, &slope);
    phase->jitter = allowed + LEAST_JITTER * phase->period;
    phase->learnt = phase->locked = true;
    return true;
}

static void place_on_grid(const wr_phase *phase, double tick, double *time, double *error)
{
    *time = (phase->grids[1].earliest + phase->grids[1].latest) / 2 + tick * phase->period;
    *error = 0;
    for (const wr_grid *grid = phase->grids; grid < phase->grids + 3; grid++) {
        double offset = tick * grid->period - *time;

        *error = fmax(*error, fmax(fabs(grid->earliest + offset), fabs(grid->latest + offset)));
    }
    *error += phase->jitter;
}

/* The number of the last tick before a read that came late, or NaN if the grid cannot tell. */
static double tick_before(const wr_phase *phase, double read_start, double read_end)
{
    double last = phase->run[phase->count - 1].tick;
    double time, error;

    if (!phase->locked)
        return NAN;
    place_on_grid(phase, last, &time, &error);
    double tick = last + floor((read_start - time) / phase->period);
    place_on_grid(phase, tick, &time, &error);
    return tick > last && time + error < read_start && time + phase->period - error > read_end ? tick : NAN;
}

void wr_phase_note_change(wr_phase *phase, double unchanged_at, double read_start, double read_end)
{
    wr_bracket bracket = {unchanged_at, read_end, NAN};

    if (phase->count > 0 && unchanged_at - phase->run[phase->count - 1].before > 1.25 * phase->period) {
        phase->period = unchanged_at - phase->run[phase->count - 1].before;
        phase->learnt = false;
    } else if (read_end - unchanged_at >= WIDEST_SINGLE_TICK * phase->period) {
        bracket.after = fmax(unchanged_at, read_start - (1 + MOST_JITTER) * phase->period);
        bracket.tick = phase->count > 0 ? tick_before(phase, read_start, read_end) : NAN;
    } else if (phase->count > 0) {
        bracket.tick = phase->run[phase->count - 1].tick + 1;
    }
    if (isnan(bracket.tick)) {
        bracket.tick = 0;
        phase->count = 0;
    }
    phase->run[phase->count++] = bracket;
    if (phase->count == WR_PHASE_TICKS)
        forget_oldest(phase, 1);

    phase->locked = false;
    while (phase->count >= 2 && !fit(phase))
        forget_oldest(phase, phase->count / 2);
}

void wr_phase_place(const wr_phase *phase, size_t index, double *time, double *error)
{
    const wr_bracket *bracket = &phase->run[index];

    *time = middle(bracket);
    *error = INFINITY;
    if (phase->locked)
        place_on_grid(phase, bracket->tick, time, error);
    *time = fmin(fmax(*time, bracket->after), bracket->before);
    *error = fmin(*error, fmax(*time - bracket->after, bracket->before - *time));
}
