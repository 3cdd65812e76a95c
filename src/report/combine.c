#include "report/combine.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/number.h"
#include "base/text.h"
#include "sources/source.h"
#include "value/documents.h"

typedef struct part {
    const wattrun_value *value;
    double weight;
} part;

typedef struct group {
    part *parts;
    size_t count, capacity;
} group;

typedef enum rule {
    ADD,
    LARGEST,
    AVERAGE,
    LATEST,
} rule;

static bool is_one_of(const char *key, const char *words)
{
    size_t length = strlen(key);

    for (const char *at = words; length > 0 && (at = strstr(at, key)); at += length) {
        if ((at == words || at[-1] == ' ') && (at[length] == ' ' || at[length] == '\0'))
            return true;
    }
    return false;
}

static rule rule_for(const char *key, const char *parent, wr_arrangement arrangement)
{
    bool is_mean = wr_text_starts_with(key, "mean_"), is_peak = wr_text_starts_with(key, "peak_");

    if (strcmp(parent, "counts") == 0)
        return ADD;
    if (arrangement == WR_ONE_AFTER_ANOTHER) {
        if (is_one_of(key, "device_count cpu_count memory_total_gb limit_cpus limit_memory_gb power_limit_watts"))
            return LATEST;
        return is_mean ? AVERAGE : is_peak ? LARGEST : ADD;
    }
    /* Each task sees the whole host, and a scheduler gives them one memory limit between them. */
    if (arrangement == WR_TASKS_OF_A_HOST && (strcmp(parent, "system") == 0 || strcmp(key, "limit_memory_gb") == 0))
        return LARGEST;
    if (wr_text_ends_with(key, "_pct") || wr_text_ends_with(key, "_c"))
        return is_mean ? AVERAGE : LARGEST;
    return is_one_of(key, "duration_seconds num_snapshots") ? LARGEST : ADD;
}

static wattrun_value *combine_numbers(const group *numbers, rule how, bool is_count)
{
    double result = NAN, weighted = 0, weight = 0;

    for (const part *at = numbers->parts; at < numbers->parts + numbers->count; at++) {
        double number = wattrun_value_number(at->value);

        if (isnan(number))
            continue;
        result = how == ADD ? wr_add_present(result, number) : how == LARGEST ? fmax(result, number) : number;
        weighted += number * at->weight;
        weight += at->weight;
    }
    if (how == AVERAGE && weight > 0 && numbers->count > 1)
        result = weighted / weight;
    if (!isfinite(result))
        return wr_null();
    return is_count && result == floor(result) && fabs(result) < 0x1p53 ? wr_int((int64_t)result) : wr_float(result);
}

static size_t vendor_rank(const wattrun_value *map)
{
    const char *vendor = wr_get_string(map, "vendor", "");
    size_t rank = 0;

    while (rank < WR_VENDOR_COUNT && strcmp(vendor, wr_vendor_name((wr_vendor)rank)) != 0)
        rank++;
    return rank;
}

static double weight_of(const part *map, wr_arrangement arrangement)
{
    double weight = arrangement == WR_ONE_AFTER_ANOTHER
                        ? wr_get_number(map->value, "duration_seconds")
                        : fmax(wr_get_number(map->value, "device_count"), wr_get_number(map->value, "cpu_count"));

    return weight >= 0 ? weight : map->weight;
}

static bool describes_lead_vendor(const char *key)
{
    return is_one_of(key, "vendor device_name device_count energy_method") || strstr(key, "_utilization_pct") ||
           strstr(key, "_memory_used_gb") || strstr(key, "_temperature_c");
}

/* `positions` maps each key to its place in `groups`. */
typedef struct grouping {
    wattrun_value *positions;
    group *groups;
    size_t count, capacity;
} grouping;

static bool add_to_group(grouping *all, const char *key, part item)
{
    size_t position = (size_t)wattrun_value_int(wr_map_get(all->positions, key), (int64_t)all->count);

    if (position >= all->count) {
        if (!wr_array_reserve(&all->groups, &all->capacity, all->count + 1, sizeof(group)) ||
            !wr_map_set(all->positions, key, wr_int((int64_t)all->count)))
            return false;
        position = all->count++;
        all->groups[position] = (group){0};
    }
    group *own = &all->groups[position];
    if (!wr_array_reserve(&own->parts, &own->capacity, own->count + 1, sizeof(part)))
        return false;
    own->parts[own->count++] = item;
    return true;
}

static bool group_by_key(const group *maps, wr_arrangement arrangement, grouping *all)
{
    size_t lead = WR_VENDOR_COUNT;

    for (size_t i = 0; i < maps->count; i++) {
        if (vendor_rank(maps->parts[i].value) < lead)
            lead = vendor_rank(maps->parts[i].value);
    }
    for (const part *map = maps->parts; map < maps->parts + maps->count; map++) {
        bool leads = vendor_rank(map->value) == lead;
        double weight = weight_of(map, arrangement);

        for (size_t i = 0; wattrun_value_key_at(map->value, i); i++) {
            const char *key = wr_key_text(map->value, i);
            const wattrun_value *item = leads || !describes_lead_vendor(key) ? wattrun_value_at(map->value, i) : NULL;

            if (!add_to_group(all, key, (part){item, weight}))
                return false;
        }
    }
    return true;
}

static wattrun_value *combine_maps(const group *maps, const char *name, wr_arrangement arrangement);

static wattrun_value *combine_items(const group *items, const char *key, const char *parent, wr_arrangement arrangement)
{
    const wattrun_value *chosen = NULL;

    for (size_t i = 0; i < items->count; i++) {
        const wattrun_value *item = items->parts[i].value;

        /* The weakest method speaks for all. */
        if (wattrun_value_kind(chosen) == WATTRUN_KIND_NULL || wattrun_value_bool(item) ||
            (wr_text_ends_with(key, "method") && strcmp(wattrun_value_string(item, ""), "polling") == 0))
            chosen = item;
    }
    /* The keys of these two are users' names, which must not be taken for fields. */
    bool is_named_by_user = is_one_of(parent, "spans devices");
    if (wattrun_value_kind(chosen) == WATTRUN_KIND_MAP)
        return combine_maps(items, is_named_by_user ? "" : key, arrangement);
    if (!isnan(wattrun_value_number(chosen)))
        return combine_numbers(items, rule_for(key, parent, arrangement),
                               strcmp(parent, "counts") == 0 || is_one_of(key, "count num_snapshots device_count"));
    return chosen ? wr_value_copy(chosen) : wr_null();
}

static wattrun_value *combine_maps(const group *maps, const char *name, wr_arrangement arrangement)
{
    grouping all = {wr_map()};
    wattrun_value *combined = group_by_key(maps, arrangement, &all) ? wr_map() : NULL;

    for (size_t i = 0; i < all.count; i++) {
        const char *key = wr_key_text(all.positions, i);

        if (combined)
            wr_map_set(combined, key, combine_items(&all.groups[i], key, name, arrangement));
        free(all.groups[i].parts);
    }
    free(all.groups);
    wattrun_value_free(all.positions);
    return combined;
}

wattrun_value *wr_combine(const wattrun_value *maps, wr_arrangement arrangement)
{
    group all = {calloc(wattrun_value_count(maps) + 1, sizeof(part)), wattrun_value_count(maps)};
    wattrun_value *combined = NULL;

    if (all.parts && maps && !maps->failed) {
        for (size_t i = 0; i < all.count; i++)
            all.parts[i] = (part){wattrun_value_at(maps, i), 1};
        combined = combine_maps(&all, "", arrangement);
    }
    free(all.parts);
    return combined;
}

static void rederive(wattrun_value *map, const char *total, const char *rate, double seconds)
{
    char mean_key[64], peak_key[64];
    double mean = wr_get_number(map, total) / seconds;

    wr_snprintf(mean_key, sizeof mean_key, "mean_%s", rate);
    wr_snprintf(peak_key, sizeof peak_key, "peak_%s", rate);
    if (!isfinite(mean))
        return;
    wr_set_number(map, mean_key, mean);
    wr_set_number(map, peak_key, fmax(mean, wr_get_number(map, peak_key)));
}

static void rederive_traffic(wattrun_value *map, double seconds)
{
    static const char *const totals[] = {"disk_read_bytes", "disk_write_bytes", "network_sent_bytes",
                                         "network_received_bytes"};

    for (size_t i = 0; i < WR_COUNT(totals); i++) {
        char rate[48];

        wr_snprintf(rate, sizeof rate, "%s_per_second", totals[i]);
        rederive(map, totals[i], rate, seconds);
    }
}

void wr_rederive_means(wattrun_value *usage)
{
    wattrun_value *system = wr_map_get(usage, "system"), *job = wr_map_get(system, "job");
    double system_seconds = wr_get_number(system, "duration_seconds");

    rederive(usage, "energy_joules", "power_watts", wr_get_number(usage, "duration_seconds"));
    rederive_traffic(system, system_seconds);
    rederive_traffic(job, system_seconds);
    rederive(job, "cpu_seconds", "cpus", system_seconds);
    if (usage)
        usage->failed |= (system && system->failed) || (job && job->failed);
}
