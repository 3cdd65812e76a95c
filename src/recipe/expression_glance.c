/* OmegaConf does not parse a new string whose interpolations look simple, and a few malformed ones do. */
#include <string.h>

#include "recipe/expression.h"
#include "recipe/words.h"

#define WORD "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"

static const char *skip_space(const char *at)
{
    return at + strspn(at, " \t\n\r\f\v");
}

/* These two give what follows the closing brace, or NULL. */
static const char *skip_reference(const char *at)
{
    at += strspn(at, ".");
    for (bool first = true; first || *at == '.' || *at == '['; first = false) {
        bool bracketed = *at == '[';

        at += bracketed || !first;
        size_t length = strspn(at, WORD "$");
        if (length == 0 || (bracketed && at[length] != ']'))
            return NULL;
        at += length + bracketed;
    }
    at = skip_space(at);
    return *at == '}' ? at + 1 : NULL;
}

static const char *skip_call(const char *at, const char *end)
{
    at = wr_skip_identifier(at, end) > at || *at == ':' ? wr_skip_identifier(at, end) : end;
    while (*at == '.' && wr_skip_identifier(at + 1, end) > at + 1)
        at = wr_skip_identifier(at + 1, end);
    at = skip_space(at);
    if (*at != ':')
        return NULL;
    do {
        at = skip_space(at + 1);
        size_t length = strspn(at, WORD "/-+.$%*@?|");
        if (length == 0)
            return NULL;
        at = skip_space(at + length);
    } while (*at == ',');
    return *at == '}' ? at + 1 : NULL;
}

bool wr_expression_looks_simple(const wattrun_value *string)
{
    const char *at = string->text;

    while (at && strstr(at, "${")) {
        const char *inside = skip_space(strstr(at, "${") + 2);

        at = skip_reference(inside) ? skip_reference(inside) : skip_call(inside, string->text + string->length);
    }
    return at && strlen(string->text) == string->length;
}
