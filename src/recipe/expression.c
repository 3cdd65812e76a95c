#include "recipe/expression.h"

#include <stdlib.h>
#include <string.h>

#include "recipe/bounds.h"
#include "recipe/words.h"

typedef struct parser {
    wr_expression *expression;
    const char *start, *at, *end;
    size_t depth;
    wattrun_error *err;
} parser;

static wattrun_status unexpected(const parser *p, const char *expected)
{
    wr_set_unexpected(p->err, WATTRUN_ERROR_INTERPOLATION, p->start, p->at, p->end, expected);
    return WATTRUN_ERROR_INTERPOLATION;
}

static bool take(parser *p, char c)
{
    bool found = p->at < p->end && *p->at == c;

    p->at += found;
    return found;
}

/* Punctuation may have blanks before it, and what opens or parts values may have them after it too. */
static bool take_punctuation(parser *p, char c)
{
    const char *at = wr_skip_blanks(p->at, p->end);

    if (at == p->end || *at != c)
        return false;
    p->at = c == ']' || c == '}' ? at + 1 : wr_skip_blanks(at + 1, p->end);
    return true;
}

static wattrun_status open_term(parser *p, wr_term_kind kind, size_t *index)
{
    wr_expression *e = p->expression;

    *index = e->count;
    if (++p->depth > WR_EXPRESSION_DEEPEST)
        return wr_fail(p->err, WATTRUN_ERROR_LIMIT, "an interpolation's nesting is past the limit of %d levels",
                       WR_EXPRESSION_DEEPEST);
    if (e->count == WR_EXPRESSION_MOST_TERMS)
        return wr_fail(p->err, WATTRUN_ERROR_LIMIT, "a string's interpolations are past the limit of %d parts",
                       WR_EXPRESSION_MOST_TERMS);
    if (!wr_array_reserve(&e->terms, &e->capacity, e->count + 1, sizeof *e->terms))
        return wr_fail_memory(p->err);
    e->terms[e->count++] = (wr_term){.kind = kind, .start = p->at};
    return WATTRUN_OK;
}

static wattrun_status close_term(parser *p, size_t index)
{
    p->depth--;
    p->expression->terms[index].size = p->expression->count - index;
    p->expression->terms[index].end = p->at;
    return WATTRUN_OK;
}

/* Makes a term of what was added to the texts since they were `from` bytes long. */
static wattrun_status add_text(parser *p, size_t from)
{
    size_t index;

    if (p->expression->texts.length == from)
        return wr_buffer_check(&p->expression->texts, p->err);
    WR_TRY(open_term(p, WR_TERM_TEXT, &index));
    p->expression->terms[index].text = from;
    p->expression->terms[index].length = p->expression->texts.length - from;
    return close_term(p, index);
}

static wattrun_status parse_interpolation(parser *p);
static wattrun_status parse_element(parser *p);

/* Backslashes are literal, except in a run before "${" or the quote, where each escapes the next. */
static void scan_backslashes(parser *p, char quote)
{
    wr_buffer *texts = &p->expression->texts;
    size_t count = 0;

    while (take(p, '\\'))
        count++;
    size_t special = wr_opens_interpolation(p->at, p->end) ? 2 : quote && p->at < p->end && *p->at == quote;
    wr_buffer_add_repeated(texts, '\\', special > 0 ? count / 2 : count);
    if (count % 2 == 1) {
        wr_buffer_add(texts, p->at, special);
        p->at += special;
    }
}

/* Up to the end, or to `quote` if that is not NUL. */
static wattrun_status parse_text(parser *p, char quote)
{
    size_t from = p->expression->texts.length;

    while (p->at < p->end && !(quote && *p->at == quote)) {
        const char *plain = p->at;

        if (wr_opens_interpolation(p->at, p->end)) {
            WR_TRY(add_text(p, from));
            WR_TRY(parse_interpolation(p));
            from = p->expression->texts.length;
        } else if (*p->at == '\\') {
            scan_backslashes(p, quote);
        } else {
            do
                p->at++;
            while (p->at < p->end && *p->at != '$' && *p->at != '\\' && *p->at != quote);
            wr_buffer_add(&p->expression->texts, plain, (size_t)(p->at - plain));
        }
    }
    return add_text(p, from);
}

static wattrun_status parse_word(parser *p, unsigned flags)
{
    const char *start = p->at;
    size_t index;

    WR_TRY(open_term(p, WR_TERM_JOIN, &index));
    for (;;) {
        size_t from = p->expression->texts.length;

        p->at = wr_word_scan(p->at, p->end, flags, &p->expression->texts);
        WR_TRY(add_text(p, from));
        if ((flags & WR_WORD_IS_KEY) || !wr_opens_interpolation(p->at, p->end))
            break;
        WR_TRY(parse_interpolation(p));
    }
    if (wr_skip_blanks(start, p->at) == p->at)
        return unexpected(p, flags & WR_WORD_IS_KEY ? "an unquoted key" : "a value (quote any special characters)");
    if (wr_word_kind(start, p->at) != WATTRUN_KIND_STRING)
        p->expression->terms[index].kind = WR_TERM_SCALAR;
    return close_term(p, index);
}

/* An element that is left out is the empty string. */
static wattrun_status parse_sequence(parser *p, char closer)
{
    if (take_punctuation(p, closer))
        return WATTRUN_OK;
    do {
        size_t index;

        if (p->at < p->end && (*p->at == ',' || *p->at == closer)) {
            WR_TRY(open_term(p, WR_TERM_QUOTED, &index));
            close_term(p, index);
        } else {
            WR_TRY(parse_element(p));
        }
    } while (take_punctuation(p, ','));
    if (take_punctuation(p, closer))
        return WATTRUN_OK;
    return unexpected(p, closer == ']' ? "',' or ']'" : "',' or '}' (quote any special characters)");
}

static wattrun_status parse_pairs(parser *p)
{
    if (take_punctuation(p, '}'))
        return WATTRUN_OK;
    do {
        WR_TRY(parse_word(p, WR_WORD_IS_KEY));
        if (!take_punctuation(p, ':'))
            return unexpected(p, "':'");
        WR_TRY(parse_element(p));
    } while (take_punctuation(p, ','));
    return take_punctuation(p, '}') ? WATTRUN_OK : unexpected(p, "',' or '}'");
}

static wattrun_status parse_element(parser *p)
{
    char first = p->at < p->end ? *p->at : '\0';
    size_t index;

    if (first == '\'' || first == '"') {
        WR_TRY(open_term(p, WR_TERM_QUOTED, &index));
        p->at++;
        WR_TRY(parse_text(p, first));
        return take(p, first) ? close_term(p, index) : unexpected(p, "a closing quote");
    }
    if (first != '[' && first != '{')
        return parse_word(p, 0);
    WR_TRY(open_term(p, first == '[' ? WR_TERM_LIST : WR_TERM_MAP, &index));
    take_punctuation(p, first);
    WR_TRY(first == '[' ? parse_sequence(p, ']') : parse_pairs(p));
    return close_term(p, index);
}

typedef struct name {
    const char *pending; /* the start of what has been passed but is not yet a term */
    bool could_be_resolver;
} name;

static wattrun_status add_pending(parser *p, const name *n)
{
    size_t from = p->expression->texts.length;

    wr_buffer_add(&p->expression->texts, n->pending, (size_t)(p->at - n->pending));
    return add_text(p, from);
}

static wattrun_status parse_key(parser *p, name *n)
{
    const char *start = p->at;

    if (wr_opens_interpolation(p->at, p->end)) {
        WR_TRY(add_pending(p, n));
        WR_TRY(parse_interpolation(p));
        n->pending = p->at;
        return WATTRUN_OK;
    }
    while (p->at < p->end && (*p->at == '\0' || !strchr("\\{}()[]:. \t'\"", *p->at)))
        p->at++;
    n->could_be_resolver &= wr_skip_identifier(start, p->end) == p->at;
    return p->at > start ? WATTRUN_OK : unexpected(p, "a key");
}

static wattrun_status parse_name(parser *p, name *n)
{
    size_t index;

    WR_TRY(open_term(p, WR_TERM_NAME, &index));
    while (take(p, '.'))
        n->could_be_resolver = false;
    for (bool first = true;; first = false) {
        bool bracketed = take(p, '[');

        if (!first && !bracketed && !take(p, '.'))
            break;
        WR_TRY(parse_key(p, n));
        if (bracketed && !take(p, ']'))
            return unexpected(p, "']'");
        n->could_be_resolver &= !bracketed;
    }
    WR_TRY(add_pending(p, n));
    return close_term(p, index);
}

static wattrun_status parse_interpolation(parser *p)
{
    size_t index;

    WR_TRY(open_term(p, WR_TERM_REFERENCE, &index));
    p->at = wr_skip_blanks(p->at + 2, p->end);
    name n = {p->at, true};
    WR_TRY(parse_name(p, &n));
    if (n.could_be_resolver && take_punctuation(p, ':')) {
        p->expression->terms[index].kind = WR_TERM_CALL;
        WR_TRY(parse_sequence(p, '}'));
    } else if (!take_punctuation(p, '}')) {
        return unexpected(p, "'}'");
    }
    return close_term(p, index);
}

wattrun_status wr_expression_parse(wr_expression *expression, const char *text, size_t length, wr_grammar grammar,
                                   wattrun_error *err)
{
    parser p = {expression, text, text, text + length, 0, err};
    size_t index;

    expression->count = 0;
    wr_buffer_truncate(&expression->texts, 0);
    if (grammar == WR_GRAMMAR_ARGUMENT) {
        WR_TRY(parse_element(&p));
    } else {
        WR_TRY(open_term(&p, WR_TERM_JOIN, &index));
        WR_TRY(parse_text(&p, '\0'));
        close_term(&p, index);
    }
    return p.at == p.end ? wr_buffer_check(&expression->texts, err) : unexpected(&p, "no more");
}

void wr_expression_free(wr_expression *expression)
{
    free(expression->terms);
    wr_buffer_free(&expression->texts);
    *expression = (wr_expression){0};
}

void wr_expression_escape(wr_buffer *out, const char *text, size_t length, wr_escaping escaping)
{
    const char *end = text + length;
    bool quoted = escaping == WR_ESCAPE_IN_QUOTES;
    size_t backslashes = 0;

    wr_buffer_add(out, "'", quoted);
    for (const char *at = text; at < end; at++) {
        if (wr_opens_interpolation(at, end) || (quoted && *at == '\''))
            wr_buffer_add_repeated(out, '\\', backslashes + 1);
        backslashes = *at == '\\' ? backslashes + 1 : 0;
        wr_buffer_add_char(out, *at);
    }
    wr_buffer_add_repeated(out, '\\', escaping == WR_ESCAPE_TO_END ? 0 : backslashes);
    wr_buffer_add(out, "'", quoted);
}

bool wr_is_interpolation(const wattrun_value *value)
{
    const char *dollar = value && value->kind == WATTRUN_KIND_STRING ? memchr(value->text, '$', value->length) : NULL;

    return dollar && (dollar[1] == '{' || memmem(dollar, value->length - (size_t)(dollar - value->text), "${", 2));
}

bool wr_is_missing(const wattrun_value *value)
{
    return value && value->kind == WATTRUN_KIND_STRING && value->length == 3 && memcmp(value->text, "???", 3) == 0;
}
