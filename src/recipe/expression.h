/* The grammar of interpolations. */
#ifndef WR_RECIPE_EXPRESSION_H
#define WR_RECIPE_EXPRESSION_H

#include "value/value.h"

typedef enum wr_term_kind {
    WR_TERM_TEXT,      /* literal, with its escapes undone */
    WR_TERM_SCALAR,    /* null, a boolean or a number */
    WR_TERM_JOIN,      /* text and interpolations; a lone interpolation keeps its type */
    WR_TERM_QUOTED,    /* the same, but always a string */
    WR_TERM_NAME,      /* the same, where each interpolation must give a string */
    WR_TERM_REFERENCE, /* ${NAME} */
    WR_TERM_CALL,      /* ${NAME:argument,...} */
    WR_TERM_LIST,
    WR_TERM_MAP, /* keys and values in turn */
} wr_term_kind;

/* Terms lie in one array, each followed by its children. */
typedef struct wr_term {
    wr_term_kind kind;
    size_t size;             /* this term and all below it */
    const char *start, *end; /* as written */
    size_t text, length;     /* of WR_TERM_TEXT, in the expression's `texts` */
} wr_term;

/* Start with {0}. It points into the text that was parsed. */
typedef struct wr_expression {
    wr_term *terms;
    size_t count;
    size_t capacity;
    wr_buffer texts;
} wr_expression;

typedef enum wr_grammar {
    WR_GRAMMAR_TEXT,     /* a config's string */
    WR_GRAMMAR_ARGUMENT, /* a resolver's argument, as oc.decode reads it */
} wr_grammar;

/* Free the expression even if this fails. */
wattrun_status wr_expression_parse(wr_expression *expression, const char *text, size_t length, wr_grammar grammar,
                                   wattrun_error *err);
void wr_expression_free(wr_expression *expression);

static inline const wr_term *wr_term_after(const wr_term *term)
{
    return term + term->size;
}

static inline const char *wr_term_text(const wr_expression *expression, const wr_term *term)
{
    return wr_buffer_text(&expression->texts) + term->text;
}

/* What follows text that is being escaped. */
typedef enum wr_escaping {
    WR_ESCAPE_TO_END,
    WR_ESCAPE_TO_INTERPOLATION,
    WR_ESCAPE_IN_QUOTES, /* which are added */
} wr_escaping;

/* Adds what reads back as exactly this text. */
void wr_expression_escape(wr_buffer *out, const char *text, size_t length, wr_escaping escaping);

/* expression_glance.c. Whether OmegaConf takes the string in unparsed, so that a fault shows only when it is read. */
bool wr_expression_looks_simple(const wattrun_value *string);

bool wr_is_interpolation(const wattrun_value *value);
/* ??? */
bool wr_is_missing(const wattrun_value *value);

#endif
