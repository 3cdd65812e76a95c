/* Recipes: Hydra configs, composed and interpolated without Python. docs/recipes.md has the rules.
 *
 * - A recipe holds its tree unresolved, and interpolates when a value is asked for.
 * - A `node` is a map or list of the recipe, as given by wattrun_recipe_root(), _hydra(), _get() or _item(). NULL
 *   means the root. A node stays valid until the recipe is closed, even once it has been replaced or removed. The
 *   readers of value.h show its keys and unresolved items; those pointers last until the recipe is next changed.
 * - A `path` is written as in an override or interpolation: "model.layers.0" or "model.layers[0]". For a key that is
 *   not a string or holds a dot, use the calls that take a `key`.
 * - Values passed in are copied. A change that fails part way keeps the part that was done.
 * - One thread at a time may use a recipe.
 *
 * Statuses: NOT_FOUND for a config file or folder, KEY for a key or index, MISSING_VALUE for ???, INTERPOLATION for a
 * ${...} that fails, UNSUPPORTED for what needs Python, INVALID for other breaches of Hydra's rules.
 */
#ifndef WATTRUN_RECIPE_H
#define WATTRUN_RECIPE_H

#include <wattrun/value.h>

WATTRUN_BEGIN_DECLS

typedef struct wattrun_recipe wattrun_recipe;

/* The caller's own resolvers, for ${name:arguments}. They take the place of built-in ones of the same name. */
typedef struct wattrun_resolvers wattrun_resolvers;

/* `arguments` is a resolved list. The library takes *out. `err` is never NULL. A resolver may read the recipe that
 * called it, but not change or close it. */
typedef wattrun_status (*wattrun_resolver_fn)(void *context, const wattrun_value *arguments, wattrun_value **out,
                                              wattrun_error *err);

WATTRUN_API wattrun_status wattrun_resolvers_open(wattrun_resolvers **out, wattrun_error *err);
/* Recipes that are already open see the change. A NULL function removes the name. */
WATTRUN_API wattrun_status wattrun_resolvers_set(wattrun_resolvers *resolvers, const char *name,
                                                 wattrun_resolver_fn function, void *context, wattrun_error *err);
WATTRUN_API void wattrun_resolvers_close(wattrun_resolvers *resolvers);

typedef struct wattrun_recipe_options {
    size_t size;
    const char *config_dir;  /* default: the working folder */
    const char *config_name; /* with or without .yaml; NULL composes from the overrides alone */
    const char *const *overrides;
    const wattrun_resolvers *resolvers; /* must outlive the recipe and its copies */
    double now_unix_seconds;            /* the time that ${now:} gives; default: when the recipe is opened */
    wattrun_log_fn log;
    void *log_context;
} wattrun_recipe_options;

WATTRUN_API wattrun_status wattrun_recipe_compose(const wattrun_recipe_options *options, wattrun_recipe **out,
                                                  wattrun_error *err);
/* Composes CONFIG_TYPE/CONFIG_NAME, and gives the node under the key `config_type` as well. */
WATTRUN_API wattrun_status wattrun_recipe_compose_subconfig(const wattrun_recipe_options *options,
                                                            const char *config_type, wattrun_recipe **out,
                                                            const wattrun_value **node, wattrun_error *err);

/* These two take a config that is already composed: a key `defaults` is data, and a key `hydra` is set aside. The
 * options' overrides are applied as by wattrun_recipe_override(). */
WATTRUN_API wattrun_status wattrun_recipe_load(const char *file, const wattrun_recipe_options *options,
                                               wattrun_recipe **out, wattrun_error *err);
WATTRUN_API wattrun_status wattrun_recipe_from_value(const wattrun_value *map, const wattrun_recipe_options *options,
                                                     wattrun_recipe **out, wattrun_error *err);

WATTRUN_API wattrun_status wattrun_recipe_copy(const wattrun_recipe *recipe, wattrun_recipe **out, wattrun_error *err);
WATTRUN_API void wattrun_recipe_close(wattrun_recipe *recipe);

/* The config, and Hydra's own node, which ${hydra:...} reads. wattrun_value_to_yaml() writes either. */
WATTRUN_API const wattrun_value *wattrun_recipe_root(const wattrun_recipe *recipe);
WATTRUN_API const wattrun_value *wattrun_recipe_hydra(const wattrun_recipe *recipe);

/* These two follow interpolations. They give a node, or a scalar that lasts until either is next called or the recipe
 * is changed. A list's key is an integer, which counts from the end if negative. */
WATTRUN_API wattrun_status wattrun_recipe_get(wattrun_recipe *recipe, const wattrun_value *node, const char *path,
                                              const wattrun_value **out, wattrun_error *err);
WATTRUN_API wattrun_status wattrun_recipe_item(wattrun_recipe *recipe, const wattrun_value *node,
                                               const wattrun_value *key, const wattrun_value **out, wattrun_error *err);

/* The list of keys that leads from the root to a node, which the caller frees. KEY for a node that is not there, having
 * been removed or made by a resolver. */
WATTRUN_API wattrun_status wattrun_recipe_keys_to(const wattrun_recipe *recipe, const wattrun_value *node,
                                                  wattrun_value **out, wattrun_error *err);

enum {
    /* Leave as written an interpolation that needs Python or leads to ???. */
    WATTRUN_RESOLVE_LENIENT = 1,
    /* Leave as written, with a warning, one that fails for another reason than a limit. */
    WATTRUN_RESOLVE_KEEP_BROKEN = 2,
    /* Write a result's own "${" as "\${", so that the tree means the same when it is read as a config again. */
    WATTRUN_RESOLVE_ESCAPED = 4,
};

/* A resolved copy, which the caller frees, of what is at `path`, or of the whole node if that is NULL. ??? stays. */
WATTRUN_API wattrun_status wattrun_recipe_resolve(wattrun_recipe *recipe, const wattrun_value *node, const char *path,
                                                  unsigned flags, wattrun_value **out, wattrun_error *err);

enum {
    WATTRUN_SET_ADD = 1, /* allow new keys */
};

/* These two replace what is there. */
WATTRUN_API wattrun_status wattrun_recipe_set(wattrun_recipe *recipe, const wattrun_value *node, const char *path,
                                              const wattrun_value *value, unsigned flags, wattrun_error *err);
WATTRUN_API wattrun_status wattrun_recipe_set_item(wattrun_recipe *recipe, const wattrun_value *node,
                                                   const wattrun_value *key, const wattrun_value *value, unsigned flags,
                                                   wattrun_error *err);
/* As Python's list.insert(): an index past the end appends. */
WATTRUN_API wattrun_status wattrun_recipe_insert_item(wattrun_recipe *recipe, const wattrun_value *node, int64_t index,
                                                      const wattrun_value *value, wattrun_error *err);
WATTRUN_API wattrun_status wattrun_recipe_remove_item(wattrun_recipe *recipe, const wattrun_value *node,
                                                      const wattrun_value *key, wattrun_error *err);

/* These two merge in place, and allow new keys. An assignment is "a.b=VALUE", with the value in YAML. */
WATTRUN_API wattrun_status wattrun_recipe_merge(wattrun_recipe *recipe, const wattrun_value *node,
                                                const wattrun_value *value, wattrun_error *err);
WATTRUN_API wattrun_status wattrun_recipe_assign(wattrun_recipe *recipe, const wattrun_value *node,
                                                 const char *const *assignments, size_t count, wattrun_error *err);

/* Hydra's overrides of values, with +, ++ and ~. One that would choose from a config group is UNSUPPORTED. */
WATTRUN_API wattrun_status wattrun_recipe_override(wattrun_recipe *recipe, const char *const *overrides, size_t count,
                                                   wattrun_error *err);

/* super-gradients' shortcuts (lr, epochs and so on), which a recipe asks for under hydra.callbacks. */
WATTRUN_API bool wattrun_recipe_wants_shortcuts(const wattrun_recipe *recipe);
WATTRUN_API wattrun_status wattrun_recipe_apply_shortcuts(wattrun_recipe *recipe, wattrun_error *err);

/* Composes, and gives {key, steps, value, resolved}, which the caller frees. A step has `file`, `line` and `column`, or
 * `override`; and `value`, unless it removed the key. `resolved` is there if it differs from `value`. */
WATTRUN_API wattrun_status wattrun_recipe_explain(const wattrun_recipe_options *options, const char *path,
                                                  wattrun_value **out, wattrun_error *err);

WATTRUN_END_DECLS
#endif
