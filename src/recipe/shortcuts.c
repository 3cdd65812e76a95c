/* What super-gradients' RecipeShortcutsCallback does at the start of a run. */
#include <stdio.h>
#include <string.h>

#include "base/text.h"
#include "recipe/evaluate.h"
#include "recipe/merge.h"
#include "recipe/path.h"

typedef struct shortcut {
    const char *key;
    const char *targets[2]; /* a null shortcut is filled from the first */
} shortcut;

/* In the callback's order, which matters where one target is computed from another. */
static const shortcut shortcuts[] = {
    {"lr", {"training_hyperparams.initial_lr"}},
    {"batch_size", {"dataset_params.train_dataloader_params.batch_size"}},
    {"val_batch_size", {"dataset_params.val_dataloader_params.batch_size"}},
    {"resume", {"training_hyperparams.resume"}},
    {"epochs", {"training_hyperparams.max_epochs"}},
    {"ema", {"training_hyperparams.ema"}},
    {"num_workers",
     {"dataset_params.train_dataloader_params.num_workers", "dataset_params.val_dataloader_params.num_workers"}},
};

bool wattrun_recipe_wants_shortcuts(const wattrun_recipe *recipe)
{
    const wattrun_value *callbacks = wattrun_value_get(wattrun_recipe_hydra(recipe), "callbacks");

    for (size_t i = 0; i < wattrun_value_count(callbacks); i++) {
        if (wr_text_ends_with(wr_get_string(wattrun_value_at(callbacks, i), "_target_", ""),
                              ".RecipeShortcutsCallback"))
            return true;
    }
    return false;
}

/* What Python's attribute access gives: a scalar resolved, a container as it is written. */
static wattrun_status copy_of(wattrun_recipe *recipe, const char *path, wattrun_value **out, wattrun_error *err)
{
    const wattrun_value *value;
    wattrun_status status = wr_select(recipe, recipe->root, path, strlen(path), 0, &value, err);

    *out = NULL;
    if (status == WATTRUN_OK)
        status = wr_is_node(value) ? wattrun_value_copy(value, out, err)
                                   : wr_resolve(recipe, value, WATTRUN_RESOLVE_ESCAPED, out, err);
    wr_evaluation_end(recipe);
    return status;
}

/* Interpolations on the way are followed, so that the change reaches all that share the node. */
static wattrun_status put(wattrun_recipe *recipe, const char *path, const wattrun_value *value, wattrun_error *err)
{
    const wattrun_value *written;
    wattrun_status status = wr_locate(recipe, recipe->root, path, strlen(path), 0, &written, err);

    if (status == WATTRUN_OK)
        status = wr_update(recipe, written->parent, strrchr(path, '.') ? strrchr(path, '.') + 1 : path,
                           wr_value_copy(value), 0, err);
    wr_evaluation_end(recipe);
    return status;
}

/* For a shortcut that only the job can resolve. */
static wattrun_status refer_targets(wattrun_recipe *recipe, const shortcut *s, size_t targets, wattrun_error *err)
{
    char text[32];

    snprintf(text, sizeof text, "${%s}", s->key);
    wattrun_value *reference = wr_string(text);
    wattrun_status status = reference ? WATTRUN_OK : wr_fail_memory(err);
    for (size_t i = 0; status == WATTRUN_OK && i < targets; i++)
        status = put(recipe, s->targets[i], reference, err);
    wattrun_value_free(reference);
    return status;
}

static wattrun_status apply(wattrun_recipe *recipe, const shortcut *s, wattrun_error *err)
{
    size_t targets = s->targets[1] ? 2 : 1;
    wattrun_value *value;
    wattrun_status status = copy_of(recipe, s->key, &value, err);

    if (status == WATTRUN_ERROR_UNSUPPORTED)
        return refer_targets(recipe, s, targets, err);
    WR_TRY(status);
    if (value->kind == WATTRUN_KIND_NULL) {
        wattrun_value_free(value);
        /* Nothing was asked for, so a target that is absent or needs Python is left for the job. */
        wattrun_status filled = copy_of(recipe, s->targets[0], &value, err);
        if (filled != WATTRUN_OK)
            return filled == WATTRUN_ERROR_MEMORY || filled == WATTRUN_ERROR_LIMIT ? filled : WATTRUN_OK;
        targets = 1;
    }
    status = put(recipe, s->key, value, err);
    for (size_t i = 0; status == WATTRUN_OK && i < targets; i++)
        status = put(recipe, s->targets[i], value, err);
    wattrun_value_free(value);
    return status;
}

wattrun_status wattrun_recipe_apply_shortcuts(wattrun_recipe *recipe, wattrun_error *err)
{
    wattrun_status status = WATTRUN_OK;

    WR_TRY(wr_begin_changing(recipe, err));
    for (size_t i = 0; status == WATTRUN_OK && i < WR_COUNT(shortcuts); i++) {
        if (wr_map_get(recipe->root, shortcuts[i].key) && (status = apply(recipe, &shortcuts[i], err)) != WATTRUN_OK)
            wr_error_prefix(err, "the shortcut '%s': ", shortcuts[i].key);
    }
    return wr_end_call(recipe, status);
}
