#include "record/fold.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/number.h"
#include "base/text.h"
#include "value/documents.h"

/* Rows are rounded, so a rate over less than this says little. */
static const double SHORTEST_RATE_SECONDS = 0.2;

typedef enum column_kind {
    TOTAL,
    COUNT_OF_WORK,
    MEAN,
    PEAK,
} column_kind;

typedef struct column {
    column_kind kind;
    double total;
    double sum, seconds; /* of a mean */
    double peak;         /* of the values, or of a total's rate */
} column;

/* Released with free(). */
struct wr_fold {
    const wattrun_value *totals, *paths;
    double seconds;
    bool has_rows;
    size_t count;
    column columns[];
};

static const wattrun_value *parent_at(const wattrun_value *node, const wattrun_value *path)
{
    for (size_t i = 0; i + 1 < wattrun_value_count(path); i++) {
        const wattrun_value *step = wattrun_value_at(path, i);

        node = step->kind == WATTRUN_KIND_STRING ? wattrun_value_get(node, step->text)
                                                 : wattrun_value_at(node, (size_t)wattrun_value_int(step, -1));
    }
    return node;
}

static const char *step_from_end(const wattrun_value *path, size_t back)
{
    return wattrun_value_string(wattrun_value_at(path, wattrun_value_count(path) - 1 - back), "");
}

static column_kind kind_of(const wattrun_value *path)
{
    const char *field = step_from_end(path, 0);

    if (strcmp(step_from_end(path, 1), "counts") == 0)
        return COUNT_OF_WORK;
    return wr_text_starts_with(field, "mean_") ? MEAN : wr_text_starts_with(field, "peak_") ? PEAK : TOTAL;
}

wattrun_status wr_fold_open(const wattrun_value *totals, const wattrun_value *columns, wr_fold **out)
{
    size_t count = wattrun_value_count(columns);
    const wattrun_value *first = wattrun_value_at(columns, 0);
    double seconds = wr_get_number(totals, "duration_seconds");

    *out = NULL;
    if (!(seconds >= 0) || wattrun_value_kind(columns) != WATTRUN_KIND_LIST ||
        (first && (wattrun_value_count(first) != 1 || strcmp(step_from_end(first, 0), "duration_seconds") != 0)))
        return WATTRUN_ERROR_INVALID;
    wr_fold *fold = malloc(sizeof *fold + count * sizeof(column));
    if (!fold)
        return WATTRUN_ERROR_MEMORY;
    *fold = (wr_fold){totals, columns, seconds, false, count};
    for (size_t i = 0; i < count; i++) {
        const wattrun_value *path = wattrun_value_at(columns, i);
        double number = wr_get_number(parent_at(totals, path), step_from_end(path, 0));

        if (isnan(number) || path->kind != WATTRUN_KIND_LIST) {
            free(fold);
            return WATTRUN_ERROR_INVALID;
        }
        fold->columns[i] = (column){kind_of(path), number, number * seconds, seconds, NAN};
    }
    *out = fold;
    return WATTRUN_OK;
}

void wr_fold_add(wr_fold *fold, const double *values)
{
    double seconds = values[0] - fold->seconds;

    /* The first row is of the same moment as the totals, and less exact. */
    if (!(seconds > 0.0001))
        return;
    fold->seconds = values[0];
    fold->has_rows = true;
    for (size_t i = 0; i < fold->count; i++) {
        column *at = &fold->columns[i];
        double level = values[i];

        if (isnan(level))
            continue;
        if (at->kind == MEAN) {
            at->sum += level * seconds;
            at->seconds += seconds;
        } else if (at->kind != PEAK) {
            level = seconds >= SHORTEST_RATE_SECONDS ? (values[i] - at->total) / seconds : 0;
            at->total = values[i];
        }
        if (!(level <= at->peak))
            at->peak = level;
    }
}

static void raise_peak(wattrun_value *map, const char *name, const char *ending, double peak)
{
    char key[128];

    wr_snprintf(key, sizeof key, "peak_%s%s", name, ending);
    if (wr_map_get(map, key))
        wr_set_number(map, key, fmax(wr_get_number(map, key), peak));
}

static void apply(wattrun_value *map, const char *field, const column *at)
{
    if (at->kind == MEAN && at->seconds > 0)
        wr_set_number(map, field, at->sum / at->seconds);
    if (at->kind == MEAN || at->kind == PEAK) {
        raise_peak(map, field + strlen("mean_"), "", at->peak);
        return;
    }
    wr_set_number(map, field, at->total);
    if (at->kind == TOTAL && strcmp(field, "cpu_seconds") == 0)
        raise_peak(map, "cpus", "", at->peak);
    else if (at->kind == TOTAL)
        raise_peak(map, field, "_per_second", at->peak);
}

wattrun_value *wr_fold_totals(const wr_fold *fold)
{
    wattrun_value *totals = wr_value_copy(fold->totals);

    for (size_t i = 0; totals && fold->has_rows && i < fold->count; i++) {
        const wattrun_value *path = wattrun_value_at(fold->paths, i);
        wattrun_value *map = (wattrun_value *)parent_at(totals, path);

        apply(map, step_from_end(path, 0), &fold->columns[i]);
        totals->failed |= !map || map->failed;
    }
    wr_value_finish(totals, &totals, NULL);
    return totals;
}
