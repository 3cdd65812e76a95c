#include "watch/tape.h"

#include <math.h>
#include <stdlib.h>

static const wr_task_figure TASK_FIGURES[WR_TASK_TRACKS] = {WR_ENERGY, WR_JOB_CPU, WR_JOB_MEMORY, WR_HOST_CPU,
                                                            WR_HOST_MEMORY};
static const wr_device_figure DEVICE_FIGURES[WR_DIALS] = {WR_DEVICE_ENERGY, WR_DEVICE_UTILIZATION, WR_DEVICE_MEMORY,
                                                          WR_DEVICE_TEMPERATURE};

static double level_of(const wr_stretch *stretch, size_t track)
{
    if (track < WR_TASK_TRACKS)
        return stretch->task[TASK_FIGURES[track]].mean;
    size_t device = (track - WR_TASK_TRACKS) / WR_DIALS, dial = (track - WR_TASK_TRACKS) % WR_DIALS;
    return device < stretch->device_count ? wr_stretch_device(stretch, device)[DEVICE_FIGURES[dial]].mean : NAN;
}

wattrun_status wr_tape_add(wr_tape *tape, int64_t slot, const wr_stretch *stretch, wattrun_error *err)
{
    size_t needed = wr_device_track(stretch->device_count, 0);

    if (!wr_array_reserve(&tape->tracks, &tape->capacity, needed, sizeof *tape->tracks))
        return wr_fail_memory(err);
    for (; tape->count < needed; tape->count++) {
        tape->tracks[tape->count].has_been_known = false;
        for (size_t i = 0; i < WR_TAPE_SLOTS; i++)
            tape->tracks[tape->count].levels[i] = NAN;
    }
    slot = slot > tape->last ? slot : tape->last > 0 ? tape->last : 1;
    if (tape->first == 0)
        tape->first = stretch->from > 0 ? slot : 1;
    int64_t start = slot > tape->last ? tape->last + 1 : slot;
    for (size_t i = 0; i < tape->count; i++) {
        double level = level_of(stretch, i);

        tape->tracks[i].has_been_known |= !isnan(level);
        for (int64_t at = slot; at >= start && at > slot - WR_TAPE_SLOTS; at--)
            tape->tracks[i].levels[at % WR_TAPE_SLOTS] = fabs(level) < 1e30 ? (float)level : NAN;
    }
    tape->last = slot;
    return WATTRUN_OK;
}

bool wr_tape_level(const wr_tape *tape, size_t track, int64_t slot, double *level)
{
    *level = NAN;
    if (tape->last == 0)
        return tape->is_live;
    /* Tasks that end together may differ by a slot. */
    if (track >= tape->count || !tape->tracks[track].has_been_known || (!tape->is_live && slot > tape->last + 1))
        return false;
    slot = slot < tape->last ? slot : tape->last;
    bool is_kept = slot >= tape->first && slot > tape->last - WR_TAPE_SLOTS;
    *level = is_kept ? tape->tracks[track].levels[slot % WR_TAPE_SLOTS] : NAN;
    return true;
}

void wr_tape_free(wr_tape *tape)
{
    free(tape->tracks);
    *tape = (wr_tape){0};
}
