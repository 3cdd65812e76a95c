#include "recipe/document.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"

enum {
    HEADER_CHARACTERS = 512
};

/* Takes `value`. */
static wattrun_status as_config(const char *name, wattrun_value *value, wattrun_value **out, wattrun_error *err)
{
    *out = NULL;
    if (wr_is_container(value)) {
        *out = value;
        return WATTRUN_OK;
    }
    if (wr_is_number(value)) {
        wr_error_set(err, WATTRUN_ERROR_INVALID, "%s holds %s, not a mapping or a list", name, wr_kind_name(value));
        wattrun_value_free(value);
        return WATTRUN_ERROR_INVALID;
    }
    wattrun_value *map = wr_map();
    if (value->kind == WATTRUN_KIND_STRING)
        wr_map_set_entry(map, value, wr_null());
    else
        wattrun_value_free(value);
    return wr_value_finish(map, out, err);
}

wattrun_status wr_config_from_text(const wr_yaml_input *input, wattrun_value **out, wattrun_error *err)
{
    wattrun_value *value;

    *out = NULL;
    WR_TRY(wr_yaml_read(input, &value, err));
    return as_config(input->name, value, out, err);
}

wattrun_status wr_document_read(wattrun_recipe *recipe, const char *name, const char *text, size_t length,
                                wattrun_value **out, wattrun_error *err)
{
    wr_yaml_input input = {name, text, length, 0, &recipe->expanded};
    wattrun_value *value;
    wattrun_status status;

    *out = NULL;
    WR_TRY(wr_source_add(recipe, name, &input.source, err));
    WR_TRY(wr_yaml_read(&input, &value, err));
    if (value->kind == WATTRUN_KIND_STRING) {
        /* OmegaConf reads a file that is one string as YAML again. */
        input.text = value->text;
        input.length = value->length;
        status = wr_config_from_text(&input, out, err);
        wattrun_value_free(value);
    } else {
        status = as_config(name, value, out, err);
    }
    if (status == WATTRUN_OK) {
        (*out)->origin = (*out)->origin.line > 0 ? (*out)->origin : (wr_origin){input.source, 1, 1};
        status = wr_check_syntax(recipe, *out, err);
    }
    if (status != WATTRUN_OK) {
        wattrun_value_free(*out);
        *out = NULL;
    }
    return status;
}

/* Hydra looks at no more than this, with every kind of line end read as one newline. */
static void copy_head(const char *text, size_t length, char *head)
{
    size_t characters = 0;
    size_t used = 0;

    for (size_t i = 0; i < length && used < HEADER_CHARACTERS * 4; i++) {
        if (text[i] == '\r' && i + 1 < length && text[i + 1] == '\n')
            continue;
        if ((text[i] & 0xC0) != 0x80 && characters++ == HEADER_CHARACTERS)
            break;
        head[used++] = text[i] == '\r' ? '\n' : text[i];
    }
    head[used] = '\0';
}

wattrun_status wr_document_package(const wr_logger *logger, const char *name, const char *text, size_t length,
                                   char **package, wattrun_error *err)
{
    char head[HEADER_CHARACTERS * 4 + 1];
    const char *found = NULL;
    char *rest = head;

    *package = NULL;
    if (!memchr(text, '@', length < sizeof head ? length : sizeof head))
        return WATTRUN_OK;
    copy_head(text, length, head);
    for (size_t number = 1; rest; number++) {
        char *line = wr_text_trim(strsep(&rest, "\n"));

        if (*line == '\0')
            continue;
        char *key = wr_text_trim(line + 1);
        if (*line != '#' || *key != '@')
            break;
        char *gap = strchr(key, ' ');
        char *value = gap ? gap + strspn(gap, " ") : NULL;
        if (!value || strchr(value, ' '))
            return wr_fail(err, WATTRUN_ERROR_INVALID,
                           "%s:%zu:1: a header is two words parted by a space, as in '# @package NAME', with no "
                           "comment after it",
                           name, number);
        *gap = '\0';
        found = strcmp(wr_text_trim(key), "@package") == 0 ? wr_text_trim(value) : found;
    }
    if (!found && rest && (wr_text_starts_with(rest, "# @package ") || strstr(rest, "\n# @package ")))
        wr_log(logger, WATTRUN_LOG_WARNING,
               "%s: Hydra ignores a '# @package' that is not at the very top, before --- and any comment", name);
    *package = found ? strdup(found) : NULL;
    return found && !*package ? wr_fail_memory(err) : WATTRUN_OK;
}
