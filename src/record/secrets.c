#include "record/secrets.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "value/documents.h"

extern char **environ;

enum {
    LONGEST_WORD = 16,
    /* A shorter value, such as "1" or "true", would turn up by chance. */
    SHORTEST_SOUGHT_VALUE = 8,
};

static const char NAME_CHARACTERS[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-.";

/* Before "token", these make it a piece of a model's vocabulary. */
static const char VOCABULARY_WORDS[] =
    " bos eos pad padding unk unknown sep cls class mask masked special start end stop "
    "eot eod eom eoi boi sos per next new first last image video audio vision "
    "blank null oov delimiter prefix suffix middle placeholder initializer fill "
    "newline think thinking dist distill register patch context cluster max min by ";

static bool is_upper(char c)
{
    return c >= 'A' && c <= 'Z';
}

static bool is_lower(char c)
{
    return c >= 'a' && c <= 'z';
}

/* Moves `length` back over the last word of a name in snake, kebab or camel case, and gives it in lower case between
 * spaces. Of a long word only the end is given. */
static void take_last_word(const char *name, size_t *length, char word[LONGEST_WORD + 3])
{
    size_t end = *length, start, used = 0;

    while (end > 0 && strchr("_-.", name[end - 1]))
        end--;
    for (start = end; start > 0 && !strchr("_-./+~@ ", name[start - 1]);) {
        start--;
        if (is_upper(name[start]) &&
            ((start + 1 < end && is_lower(name[start + 1])) || (start > 0 && is_lower(name[start - 1]))))
            break;
    }
    word[used++] = ' ';
    for (size_t i = end - start > LONGEST_WORD ? end - LONGEST_WORD : start; i < end; i++)
        word[used++] = (char)(is_upper(name[i]) ? name[i] - 'A' + 'a' : name[i]);
    memcpy(word + used, " ", 2);
    *length = start;
}

static bool names_a_secret(const char *name, size_t length)
{
    char last[LONGEST_WORD + 3], before[LONGEST_WORD + 3];

    take_last_word(name, &length, last);
    /* In a path of keys, only the last one counts. */
    bool is_whole_key = length > 0 && name[length - 1] == '.';
    take_last_word(name, &length, before);
    if (strcmp(last, " token ") == 0)
        return is_whole_key || !strstr(VOCABULARY_WORDS, before);
    if (strcmp(last, " key ") == 0)
        return strstr(" api secret access private ", before) != NULL;
    return wr_text_ends_with(last, "password ") || strstr(" secret passwd apikey authtoken accesstoken ", last);
}

bool wr_is_secret_name(const char *name)
{
    return names_a_secret(name, strlen(name));
}

static bool is_harmless(const char *value, size_t length)
{
    static const char *const plain[] = {"",     "''",    "\"\"",  "null", "None", "true",
                                        "True", "false", "False", "???",  WR_MASK};

    for (size_t i = 0; i < WR_COUNT(plain); i++) {
        if (strlen(plain[i]) == length && memcmp(plain[i], value, length) == 0)
            return true;
    }
    /* A reference to a key or to a variable, whose default, if it has one, is harmless too. */
    if (length > 3 && wr_text_starts_with(value, "${") && value[length - 1] == '}') {
        size_t skipped = wr_text_starts_with(value, "${oc.env:") ? strlen("${oc.env:") : 2;
        size_t end = skipped + strspn(value + skipped, NAME_CHARACTERS);

        if (skipped == 2 || value[end] != ',')
            return end == length - 1;
        end += 1 + strspn(value + end + 1, " ");
        return value[end] != '$' && is_harmless(value + end, length - 1 - end);
    }
    return false;
}

/* How far a value reaches inside a longer text: a shell script, a dictionary or a URL. */
static size_t embedded_length(const char *value)
{
    size_t length = 0, depth = 0;
    char quote = 0;

    for (char c; (c = value[length]); length++) {
        if (c == '\\' && value[length + 1])
            length++;
        else if (quote)
            quote = (char)(c == quote ? 0 : quote);
        else if ((c == '"' || c == '\'') && length == 0)
            quote = c;
        else if (c == '{' || c == '[')
            depth++;
        else if (depth > 0)
            depth -= c == '}' || c == ']';
        else if (strchr(" \t\n;&,}]", c))
            break;
    }
    return length;
}

/* Where the value after a name starts, or NULL if none follows. */
static const char *value_after(const char *name, size_t length)
{
    const char *at = name + length;

    if (*at == '=')
        return at + 1;
    if (*at == ' ' && *name == '-')
        return at[strspn(at, " ")] == '-' ? NULL : at + strspn(at, " ");
    at += *at == '"' || *at == '\'';
    return *at == ':' ? at + 1 + strspn(at + 1, " ") : NULL;
}

static void add_with_names_masked(wr_buffer *out, const char *text, bool is_argument)
{
    const char *first_name = text + strspn(text, "+~");

    for (const char *at = text; *at;) {
        size_t length = strspn(at, NAME_CHARACTERS);
        const char *value = length > 0 && names_a_secret(at, length) ? value_after(at, length) : NULL;

        /* ${oc.env:NAME,DEFAULT} */
        if (length > 0 && at - text >= 7 && strncmp(at - 7, "oc.env:", 7) == 0 && names_a_secret(at, length))
            value = at[length] == ',' ? at + length + 1 + strspn(at + length + 1, " ") : NULL;
        if (!value) {
            wr_buffer_add(out, at, length > 0 ? length : 1);
            at += length > 0 ? length : 1;
            continue;
        }
        /* An argument that is one assignment ends where its value does, whatever that holds. */
        bool takes_rest = is_argument && at == first_name && at[length] == '=';
        size_t value_length = takes_rest ? strlen(value) : embedded_length(value);
        wr_buffer_add(out, at, (size_t)(value - at));
        if (is_harmless(value, value_length) || (*value == '$' && value[1] != '{' && !takes_rest))
            wr_buffer_add(out, value, value_length);
        else
            wr_buffer_add_text(out, WR_MASK);
        at = value + value_length;
    }
}

static void mask_occurrences(wr_buffer *text, const char *secret)
{
    wr_buffer out = {.failed = text->failed};
    const char *at = wr_buffer_text(text);

    if (!strstr(at, secret))
        return;
    for (const char *found; (found = strstr(at, secret)); at = found + strlen(secret)) {
        wr_buffer_add(&out, at, (size_t)(found - at));
        wr_buffer_add_text(&out, WR_MASK);
    }
    wr_buffer_add_text(&out, at);
    wr_buffer_free(text);
    *text = out;
}

static wattrun_value *secret_values(void)
{
    wattrun_value *values = wr_list();

    for (char **entry = environ; entry && *entry; entry++) {
        const char *equals = strchr(*entry, '=');

        if (equals && strlen(equals + 1) >= SHORTEST_SOUGHT_VALUE && names_a_secret(*entry, (size_t)(equals - *entry)))
            wr_list_add(values, wr_string(equals + 1));
    }
    return values;
}

static wattrun_value *masked_text(const char *text, bool is_argument, const wattrun_value *secrets)
{
    wr_buffer out = {.failed = !secrets || secrets->failed};

    add_with_names_masked(&out, text, is_argument);
    for (size_t i = 0; i < wattrun_value_count(secrets); i++)
        mask_occurrences(&out, wattrun_value_string(wattrun_value_at(secrets, i), ""));
    wattrun_value *masked = out.failed ? NULL : wr_string(wr_buffer_text(&out));
    wr_buffer_free(&out);
    return masked;
}

wattrun_value *wr_mask_text(const char *text)
{
    wattrun_value *secrets = secret_values(), *masked = masked_text(text, false, secrets);

    wattrun_value_free(secrets);
    return masked;
}

static bool is_secret_flag(const char *word)
{
    return *word == '-' && word[strspn(word, NAME_CHARACTERS)] == '\0' && wr_is_secret_name(word);
}

wattrun_value *wr_mask_words(const char *const *words, size_t count)
{
    wattrun_value *list = wr_list(), *secrets = secret_values();

    for (size_t i = 0; words && i < count && words[i]; i++) {
        const char *word = words[i];

        if (i > 0 && is_secret_flag(words[i - 1]) && !wr_text_starts_with(word, "--") &&
            !is_harmless(word, strlen(word)))
            wr_list_add(list, wr_string(WR_MASK));
        else
            wr_list_add(list, masked_text(word, true, secrets));
    }
    wattrun_value_free(secrets);
    wr_value_finish(list, &list, NULL);
    return list;
}

static void mark(wattrun_value *value, bool is_under_secret)
{
    if (wr_is_container(value)) {
        for (size_t i = 0; i < value->count; i++)
            mark(value->entries[i].value, is_under_secret || wr_is_secret_name(wr_key_text(value, i)));
    } else if (is_under_secret && value->kind != WATTRUN_KIND_NULL && value->kind != WATTRUN_KIND_BOOL &&
               (value->kind != WATTRUN_KIND_STRING || !is_harmless(value->text, value->length))) {
        value->marks |= WR_MARK_SECRET;
    }
}

void wr_mark_secrets(wattrun_value *tree)
{
    if (tree)
        mark(tree, false);
}

static bool mask_items(wattrun_value *container, const wattrun_value *secrets)
{
    for (wr_entry *entry = container->entries; entry < container->entries + container->count; entry++) {
        wattrun_value *item = entry->value, *masked;

        if (item->marks & WR_MARK_SECRET)
            masked = wr_string(WR_MASK);
        else if (item->kind == WATTRUN_KIND_STRING)
            masked = masked_text(item->text, !entry->key, secrets);
        else if (!wr_is_container(item) || mask_items(item, secrets))
            continue;
        else
            return false;
        if (!masked)
            return false;
        if (item->kind == WATTRUN_KIND_STRING && strcmp(masked->text, item->text) == 0)
            wattrun_value_free(masked);
        else
            wattrun_value_free(wr_entry_swap(container, entry, masked));
    }
    return true;
}

wattrun_status wr_mask_tree(wattrun_value *tree, wattrun_error *err)
{
    wattrun_value *secrets = secret_values();

    wr_mark_secrets(tree);
    bool done = !wr_is_container(tree) || mask_items(tree, secrets);
    wattrun_value_free(secrets);
    return done ? WATTRUN_OK : wr_fail_memory(err);
}
