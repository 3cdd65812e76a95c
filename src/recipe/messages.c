#include "recipe/messages.h"

#include <stdio.h>
#include <string.h>

#include "base/text.h"
#include "recipe/words.h"
#include "value/python.h"

enum {
    LONGEST_KEY_SHOWN = 200
};

void wr_prefix_origin(const wattrun_recipe *recipe, wr_origin origin, wattrun_error *err)
{
    if (origin.source == 0 || origin.source > recipe->sources.count)
        return;
    const char *name = recipe->sources.items[origin.source - 1];
    if (origin.line == 0)
        wr_error_prefix(err, "override '%.300s%s': ", name, strlen(name) > 300 ? "..." : "");
    else
        wr_error_prefix(err, "%s:%u:%u: ", name, origin.line, origin.column);
}

size_t wr_position_of(const wattrun_value *value)
{
    for (size_t i = 0; i < wattrun_value_count(value->parent); i++) {
        if (value->parent->entries[i].value == value)
            return i;
    }
    return SIZE_MAX;
}

void wr_add_key_path(const wattrun_recipe *recipe, const wattrun_value *value, wr_buffer *out)
{
    if (!value->parent)
        return;
    size_t position = wr_position_of(value);
    wr_add_key_path(recipe, value->parent, out);
    wr_buffer_add(out, ".", value->parent->parent != NULL);
    if (position == SIZE_MAX)
        wr_buffer_add_text(out, value == recipe->hydra ? "hydra" : "(result)");
    else if (value->parent->kind == WATTRUN_KIND_MAP)
        wr_python_str(out, value->parent->entries[position].key, SIZE_MAX);
    else
        wr_buffer_printf(out, "%zu", position);
}

void wr_prefix_path(const wattrun_recipe *recipe, const wattrun_value *value, wattrun_error *err)
{
    wr_buffer path = {0};

    if (!err || !value->parent)
        return;
    wr_add_key_path(recipe, value, &path);
    wr_error_prefix(err, "%.300s: ", wr_buffer_text(&path));
    wr_buffer_free(&path);
}

const wr_entry *wr_find_spelt_alike(const wattrun_value *map, const char *key, size_t length)
{
    wattrun_value *typed = NULL;

    if (wr_word_kind(key, key + length) == WATTRUN_KIND_STRING ||
        wr_word_read(key, key + length, &typed, NULL) != WATTRUN_OK)
        return NULL;
    const wr_entry *entry = wr_map_find(map, typed);
    wattrun_value_free(typed);
    return entry;
}

static void append_nearest(const wattrun_value *map, const char *key, const char *prefix, wattrun_error *err)
{
    wr_suggestion suggestion = {.word = key};

    if (wr_find_spelt_alike(map, key, strlen(key))) {
        wr_error_append(err,
                        ", only one that is not a string, which a path cannot name. To set it, write '%s={%s:VALUE}'",
                        prefix, key);
        return;
    }
    for (size_t i = 0; i < map->count; i++) {
        if (map->entries[i].key->kind == WATTRUN_KIND_STRING)
            wr_suggestion_offer(&suggestion, map->entries[i].key->text);
    }
    if (suggestion.best)
        wr_error_append(err, " (did you mean '%s%s%s'?)", prefix, *prefix ? "." : "", suggestion.best);
}

void wr_set_no_key(const wattrun_recipe *recipe, const wattrun_value *container, const char *key, size_t length,
                   wattrun_error *err)
{
    char shown[LONGEST_KEY_SHOWN + 1];
    wr_buffer path = {0};

    if (!err)
        return;
    snprintf(shown, sizeof shown, "%.*s", length < sizeof shown ? (int)length : LONGEST_KEY_SHOWN, key);
    wr_add_key_path(recipe, container, &path);
    const char *prefix = wr_buffer_text(&path);
    if (container->kind == WATTRUN_KIND_MAP && !(container->marks & WR_MARK_FINAL)) {
        wr_error_set(err, WATTRUN_ERROR_KEY, "there is no key '%.300s%s%s'", prefix, *prefix ? "." : "", shown);
        append_nearest(container, shown, prefix, err);
    } else if (!container->parent) {
        wr_error_set(err, WATTRUN_ERROR_KEY, "cannot look up '%s' in %s that a resolver made%s", shown,
                     wr_kind_name(container), wr_is_container(container) ? " (oc.create makes it a config)" : "");
    } else if (container->kind == WATTRUN_KIND_LIST) {
        wr_error_set(err, WATTRUN_ERROR_KEY, "'%.300s' is a list of %zu, and has no item '%s'", prefix,
                     container->count, shown);
    } else {
        wr_error_set(err, WATTRUN_ERROR_KEY, "'%.300s' is %s, and has no key '%s'", prefix,
                     wr_is_interpolation(container) ? "an interpolation" : wr_kind_name(container), shown);
    }
    wr_buffer_free(&path);
}

void wr_set_no_item(const wattrun_recipe *recipe, const wattrun_value *container, const wattrun_value *key,
                    wattrun_error *err)
{
    wr_buffer text = {0};

    if (!err)
        return;
    wr_python_str(&text, key, LONGEST_KEY_SHOWN);
    if (container->marks & WR_MARK_FINAL)
        wr_error_set(err, WATTRUN_ERROR_KEY, "%s of %zu has no item '%.200s'", wr_kind_name(container),
                     wattrun_value_count(container), wr_buffer_text(&text));
    else
        wr_set_no_key(recipe, container, wr_buffer_text(&text), text.length, err);
    wr_buffer_free(&text);
}

void wr_set_missing(const wattrun_recipe *recipe, const wattrun_value *value, wattrun_error *err)
{
    wr_buffer path = {0};

    if (!err)
        return;
    wr_add_key_path(recipe, value, &path);
    wr_error_set(err, WATTRUN_ERROR_MISSING_VALUE, "'%.300s' is ???, and must be given a value: %.300s=VALUE",
                 wr_buffer_text(&path), wr_buffer_text(&path));
    wr_buffer_free(&path);
}
