#include <stdlib.h>
#include <string.h>

#include "base/hash.h"
#include "value/value.h"

enum {
    LARGEST_UNINDEXED_MAP = 16
};

static uint64_t hash_key(const wattrun_value *key)
{
    switch (key->kind) {
    case WATTRUN_KIND_STRING:
        return wr_hash(key->text, key->length);
    case WATTRUN_KIND_INT:
        return wr_hash(&key->integer, sizeof key->integer);
    case WATTRUN_KIND_FLOAT:
        return key->number == 0 ? 0 : wr_hash(&key->number, sizeof key->number);
    default:
        return key->kind;
    }
}

static uint32_t *slot_for(const wattrun_value *map, const wattrun_value *key)
{
    size_t mask = map->slot_count - 1;
    size_t at = hash_key(key) & mask;

    while (map->slots[at] != 0 && !wr_value_equal(map->entries[map->slots[at] - 1].key, key))
        at = (at + 1) & mask;
    return &map->slots[at];
}

/* Keeps the index at most half full once another entry has been added. */
static bool reserve_index(wattrun_value *map)
{
    if (map->count < LARGEST_UNINDEXED_MAP || (map->count + 1) * 2 <= map->slot_count)
        return true;
    size_t slot_count = map->slot_count > 0 ? map->slot_count * 2 : LARGEST_UNINDEXED_MAP * 4;
    uint32_t *slots = calloc(slot_count, sizeof *slots);
    if (!slots)
        return false;
    free(map->slots);
    map->slots = slots;
    map->slot_count = slot_count;
    for (size_t i = 0; i < map->count; i++)
        *slot_for(map, map->entries[i].key) = (uint32_t)i + 1;
    return true;
}

wr_entry *wr_map_find(const wattrun_value *map, const wattrun_value *key)
{
    if (!map || map->kind != WATTRUN_KIND_MAP)
        return NULL;
    if (map->slots) {
        uint32_t slot = *slot_for(map, key);

        return slot > 0 ? &map->entries[slot - 1] : NULL;
    }
    for (size_t i = 0; i < map->count; i++) {
        if (wr_value_equal(map->entries[i].key, key))
            return &map->entries[i];
    }
    return NULL;
}

wattrun_value *wr_map_get(const wattrun_value *map, const char *key)
{
    wattrun_value wanted = {.kind = WATTRUN_KIND_STRING, .text = (char *)key, .length = strlen(key)};
    wr_entry *entry = wr_map_find(map, &wanted);

    return entry ? entry->value : NULL;
}

static bool give_up(wattrun_value *container, wattrun_value *key, wattrun_value *item)
{
    if (container)
        container->failed = true;
    wattrun_value_free(key);
    wattrun_value_free(item);
    return false;
}

static bool reserve_entry(wattrun_value *container)
{
    return wr_array_reserve(&container->entries, &container->capacity, container->count + 1, sizeof(wr_entry));
}

bool wr_list_add(wattrun_value *list, wattrun_value *item)
{
    if (!list || !item || item->failed || !reserve_entry(list))
        return give_up(list, NULL, item);
    list->entries[list->count++] = (wr_entry){NULL, item};
    return true;
}

bool wr_map_set_entry(wattrun_value *map, wattrun_value *key, wattrun_value *item)
{
    if (!map || !key || !item || item->failed)
        return give_up(map, key, item);

    wr_entry *entry = wr_map_find(map, key);
    if (entry) {
        wattrun_value_free(key);
        wattrun_value_free(entry->value);
        entry->value = item;
        return true;
    }
    if (!reserve_entry(map) || !reserve_index(map))
        return give_up(map, key, item);
    if (map->slots)
        *slot_for(map, key) = (uint32_t)map->count + 1;
    map->entries[map->count++] = (wr_entry){key, item};
    return true;
}

bool wr_map_set(wattrun_value *map, const char *key, wattrun_value *item)
{
    return wr_map_set_entry(map, wr_string(key), item);
}
