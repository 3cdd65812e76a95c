#include "recipe/entry.h"

#include <string.h>

#include "base/text.h"
#include "recipe/messages.h"

#define GLOBAL "_global_"

/* Hydra drops whatever follows a colon in a package. */
static void split_package(wr_pool *pool, const char *text, wr_default *entry)
{
    const char *at = strchr(text, '@');

    entry->path = at ? wr_pool_slice(pool, text, (size_t)(at - text)) : text;
    entry->package = at ? wr_pool_slice(pool, at + 1, strcspn(at + 1, ":")) : NULL;
}

/* The group is the last word. Keywords count until the first word that is not one. */
static void split_keywords(wr_default *entry)
{
    const char *last_space = strrchr(entry->path, ' ');

    for (const char *at = entry->path;; at += strlen("optional ")) {
        if (wr_text_starts_with(at, "optional "))
            entry->is_optional = true;
        else if (wr_text_starts_with(at, "override "))
            entry->is_override = true;
        else
            break;
    }
    entry->path = last_space ? last_space + 1 : entry->path;
}

void wr_default_choose(wr_default *entry, const wattrun_value *choice)
{
    entry->option = wattrun_value_string(choice, NULL);
    entry->options = choice->kind == WATTRUN_KIND_LIST ? choice : NULL;
}

static wattrun_status read_group(wr_pool *pool, const wattrun_value *item, wr_default *entry, wattrun_error *err)
{
    if (item->count != 1)
        return wr_fail(err, WATTRUN_ERROR_INVALID,
                       "an entry of a defaults list is one 'GROUP: OPTION', and this has %zu keys%s", item->count,
                       wr_map_get(item, "optional") ? ". Write 'optional GROUP: OPTION'" : "");
    const wattrun_value *choice = item->entries[0].value;
    split_package(pool, wattrun_value_string(item->entries[0].key, ""), entry);
    split_keywords(entry);
    if (*entry->path == '\0')
        return wr_fail(err, WATTRUN_ERROR_INVALID, "a group's name must be a string, and not empty");
    for (size_t i = 0; choice->kind == WATTRUN_KIND_LIST && i < choice->count; i++) {
        if (choice->entries[i].value->kind != WATTRUN_KIND_STRING)
            return wr_fail(err, WATTRUN_ERROR_INVALID, "the options of '%s' must be strings: put them in quotes",
                           entry->path);
    }
    if (choice->kind == WATTRUN_KIND_MAP || wr_is_number(choice))
        return wr_fail(err, WATTRUN_ERROR_INVALID, "the option of '%s' must be a string, a list or null, not %s%s",
                       entry->path, wr_kind_name(choice), wr_is_number(choice) ? ": put it in quotes" : "");
    entry->is_group = true;
    wr_default_choose(entry, choice);
    entry->is_self = entry->option && strcmp(entry->option, "_self_") == 0;
    return WATTRUN_OK;
}

wattrun_status wr_default_read(wr_repository *repository, const wattrun_value *item, wr_default *entry,
                               wattrun_error *err)
{
    wattrun_recipe *recipe = repository->recipe;

    entry->origin = item->origin;
    if (item->kind == WATTRUN_KIND_MAP)
        return wr_at_origin(recipe, item->origin, read_group(&repository->pool, item, entry, err), err);
    if (item->kind != WATTRUN_KIND_STRING)
        return wr_fail_at(recipe, item->origin, err, WATTRUN_ERROR_INVALID,
                          "an entry of a defaults list is a config's name or 'GROUP: OPTION', not %s",
                          wr_kind_name(item));
    split_package(&repository->pool, item->text, entry);
    entry->is_self = strcmp(entry->path, "_self_") == 0;
    if (entry->is_self && entry->package)
        return wr_fail_at(recipe, item->origin, err, WATTRUN_ERROR_INVALID,
                          "_self_ takes no package: use a '# @package' header");
    return WATTRUN_OK;
}

/* The group as written, less any leading slash. */
static const char *own_group(wr_pool *pool, const wr_default *entry)
{
    const char *path = entry->path + (entry->path[0] == '/');
    const char *last_slash = strrchr(path, '/');

    return entry->is_group ? path : last_slash ? wr_pool_slice(pool, path, (size_t)(last_slash - path)) : "";
}

const char *wr_default_group(wr_pool *pool, const wr_default *entry)
{
    return wr_pool_join(pool, entry->path[0] == '/' ? "" : entry->parent_group, "/", own_group(pool, entry));
}

static const char *as_package(wr_pool *pool, const char *group)
{
    return wr_pool_replace(pool, group, "/", ".");
}

void wr_default_place(wr_pool *pool, wr_default *entry, const char *parent_group, const char *parent_package)
{
    entry->parent_group = parent_group;
    entry->parent_package = parent_package;
    if (entry->package && strcmp(entry->package, "_here_") == 0)
        entry->package = "";
    if (entry->package && strstr(entry->package, "_group_")) {
        const char *group = as_package(pool, wr_default_group(pool, entry));

        entry->package = wr_pool_concat(pool, GLOBAL, ".", wr_pool_replace(pool, entry->package, "_group_", group));
    }
}

const char *wr_default_config_path(wr_pool *pool, const wr_default *entry)
{
    if (entry->is_group)
        return wr_pool_concat(pool, wr_default_group(pool, entry), "/", entry->option ? entry->option : "null");
    if (entry->path[0] == '/' || *entry->parent_group == '\0')
        return entry->path + (entry->path[0] == '/');
    return wr_pool_concat(pool, entry->parent_group, "/", entry->path);
}

/* A header is absolute, and yields to a package given in the list. The last _global_ starts a package afresh. */
static const char *package_with(wr_pool *pool, const wr_default *entry, const char *header)
{
    const char *own = entry->package;

    if (!own)
        own = header ? wr_pool_concat(pool, GLOBAL, ".", header) : as_package(pool, own_group(pool, entry));
    const char *package = wr_pool_join(pool, entry->parent_package, ".", own);
    const char *after = NULL;
    for (const char *at = strstr(package, GLOBAL); at; at = strstr(at + 1, GLOBAL))
        after = at + strlen(GLOBAL);
    return after ? after + (*after != '\0') : package;
}

const char *wr_default_package(wr_pool *pool, const wr_default *entry)
{
    return package_with(pool, entry, entry->config ? entry->config->package : NULL);
}

const char *wr_default_key(wr_pool *pool, const wr_default *entry)
{
    const char *group = wr_default_group(pool, entry);
    const char *package = package_with(pool, entry, NULL);

    if (strcmp(package, as_package(pool, group)) == 0)
        return group;
    return wr_pool_concat(pool, group, "@", *package ? package : GLOBAL);
}
