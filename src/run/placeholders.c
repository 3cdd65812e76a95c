#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "run/state.h"
#include "value/json.h"
#include "value/python.h"

#define OPENING "{wattrun."
#define CONFIG_KEY "cfg."

static const struct placeholder {
    const char *name, *variable, *needs;
    bool is_its_folder;
} PLACEHOLDERS[] = {
    {"run_dir", "WATTRUN_RUN_DIR", "--name or a recipe"},
    {"config", "WATTRUN_CONFIG", "a recipe"},
    {"config_dir", "WATTRUN_CONFIG", "a recipe", true},
    {"device", "WATTRUN_DEVICE", "a device"},
};

static wattrun_status add_config_value(wattrun_recipe *config, const char *key, wr_buffer *word, wattrun_error *err)
{
    const wattrun_value *found;
    wattrun_value *value;

    if (!config)
        return wr_fail(err, WATTRUN_ERROR_ARGUMENT, "it needs a recipe");
    /* Resolving alone would let ??? through. */
    WR_TRY(wattrun_recipe_get(config, NULL, key, &found, err));
    WR_TRY(wattrun_recipe_resolve(config, NULL, key, 0, &value, err));
    if (value->kind == WATTRUN_KIND_STRING || value->kind == WATTRUN_KIND_FLOAT)
        wr_python_str(word, value, SIZE_MAX);
    else
        wr_json_write(word, value, WATTRUN_JSON_NAN);
    wattrun_value_free(value);
    return WATTRUN_OK;
}

static wattrun_status add_value(const wr_placeholders *values, const char *name, wr_buffer *word, wattrun_error *err)
{
    wr_suggestion nearest = {.word = name};

    if (wr_text_starts_with(name, CONFIG_KEY))
        return add_config_value(values->config, name + strlen(CONFIG_KEY), word, err);
    for (const struct placeholder *known = PLACEHOLDERS; known < PLACEHOLDERS + WR_COUNT(PLACEHOLDERS); known++) {
        const char *value = wr_environment_get(values->environment, known->variable);

        wr_suggestion_offer(&nearest, known->name);
        if (strcmp(name, known->name) != 0)
            continue;
        if (!value)
            return wr_fail(err, WATTRUN_ERROR_ARGUMENT, "it needs %s", known->needs);
        const char *slash = known->is_its_folder ? strrchr(value, '/') : NULL;
        wr_buffer_add(word, value, slash ? (size_t)(slash - value) : strlen(value));
        return WATTRUN_OK;
    }
    if (nearest.best)
        wr_log(&values->logger, WATTRUN_LOG_WARNING, OPENING "%s} is left as it is. Did you mean " OPENING "%s}?", name,
               nearest.best);
    wr_buffer_printf(word, OPENING "%s}", name);
    return WATTRUN_OK;
}

static wattrun_status fill_word(const wr_placeholders *values, const char *text, wr_buffer *word, wattrun_error *err)
{
    for (const char *opening; (opening = strstr(text, OPENING));) {
        const char *start = opening + strlen(OPENING), *end = start + strcspn(start, "{}");

        wr_buffer_add(word, text, (size_t)((*end == '}' ? opening : end) - text));
        text = end + (*end == '}');
        if (*end != '}')
            continue;
        char *name = strndup(start, (size_t)(end - start));
        wattrun_status status = name ? add_value(values, name, word, err) : wr_fail_memory(err);
        if (name && status != WATTRUN_OK)
            wr_error_prefix(err, "cannot fill in " OPENING "%s}: ", name);
        free(name);
        WR_TRY(status);
    }
    wr_buffer_add_text(word, text);
    return wr_buffer_check(word, err);
}

wattrun_status wr_fill_placeholders(const wr_placeholders *values, const char *const *command, wr_names *filled,
                                    wattrun_error *err)
{
    wattrun_status status = WATTRUN_OK;

    if (values->config)
        wr_read_variables_for_command(values->config, values->environment, values->starts_ranks);
    for (; status == WATTRUN_OK && *command; command++) {
        wr_buffer word = {0};

        status = fill_word(values, *command, &word, err);
        if (status == WATTRUN_OK)
            status = wr_names_add(filled, wr_buffer_text(&word), err);
        wr_buffer_free(&word);
    }
    if (values->config)
        wr_read_variables_for_file(values->config, values->environment, values->starts_ranks);
    return status;
}

bool wr_command_takes_config_values(const char *const *command)
{
    while (*command && !strstr(*command, OPENING CONFIG_KEY))
        command++;
    return *command != NULL;
}
