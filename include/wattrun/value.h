/* An ordered tree of values: the form in which recipes, summaries and other open-ended results are given.
 *
 * Readers accept NULL as an absent value, so calls can be chained. What they return is borrowed from the tree.
 */
#ifndef WATTRUN_VALUE_H
#define WATTRUN_VALUE_H

#include <wattrun/base.h>

WATTRUN_BEGIN_DECLS

typedef struct wattrun_value wattrun_value;

typedef enum wattrun_kind {
    WATTRUN_KIND_NULL,
    WATTRUN_KIND_BOOL,
    WATTRUN_KIND_INT,
    WATTRUN_KIND_FLOAT,
    WATTRUN_KIND_STRING,
    WATTRUN_KIND_LIST,
    WATTRUN_KIND_MAP,
    WATTRUN_KIND_BIG_INT, /* past 64 bits; wattrun_value_to_json() gives its digits */
} wattrun_kind;

WATTRUN_API wattrun_kind wattrun_value_kind(const wattrun_value *value);

/* False for all but the boolean true. */
WATTRUN_API bool wattrun_value_bool(const wattrun_value *value);
/* `fallback` for all but an integer of 64 bits. */
WATTRUN_API int64_t wattrun_value_int(const wattrun_value *value, int64_t fallback);
/* An integer or a float; NaN for anything else. */
WATTRUN_API double wattrun_value_number(const wattrun_value *value);
/* `fallback` for all but a string. */
WATTRUN_API const char *wattrun_value_string(const wattrun_value *value, const char *fallback);
/* A string's length in bytes, since it may hold NULs; 0 for anything else. */
WATTRUN_API size_t wattrun_value_string_length(const wattrun_value *value);

/* The number of items of a list or map; 0 for anything else. */
WATTRUN_API size_t wattrun_value_count(const wattrun_value *value);
/* An item of a list or map, or NULL past the end. */
WATTRUN_API const wattrun_value *wattrun_value_at(const wattrun_value *value, size_t index);
/* A map's key, which in YAML need not be a string. */
WATTRUN_API const wattrun_value *wattrun_value_key_at(const wattrun_value *map, size_t index);
/* The item under a string key, or NULL. */
WATTRUN_API const wattrun_value *wattrun_value_get(const wattrun_value *map, const char *key);

enum {
    WATTRUN_JSON_PRETTY = 1, /* indent, and end with a newline */
    WATTRUN_JSON_NAN = 2,    /* write NaN and Infinity as Python does; otherwise they become null */
};

WATTRUN_API wattrun_status wattrun_value_to_json(const wattrun_value *value, unsigned flags, char **text,
                                                 wattrun_error *err);

/* YAML that wattrun, OmegaConf and PyYAML read back to the same values and types. */
WATTRUN_API wattrun_status wattrun_value_to_yaml(const wattrun_value *value, char **text, wattrun_error *err);

/* These three give a tree that the caller releases with wattrun_value_free(). */
WATTRUN_API wattrun_status wattrun_value_from_json(const char *text, size_t length, wattrun_value **out,
                                                   wattrun_error *err);
/* One document, with scalars typed as OmegaConf types them. */
WATTRUN_API wattrun_status wattrun_value_from_yaml(const char *text, size_t length, wattrun_value **out,
                                                   wattrun_error *err);
WATTRUN_API wattrun_status wattrun_value_copy(const wattrun_value *value, wattrun_value **out, wattrun_error *err);

/* New values, which the caller releases or adds to a container. NULL if memory ran out. */
WATTRUN_API wattrun_value *wattrun_value_new_null(void);
WATTRUN_API wattrun_value *wattrun_value_new_bool(bool boolean);
WATTRUN_API wattrun_value *wattrun_value_new_int(int64_t integer);
WATTRUN_API wattrun_value *wattrun_value_new_float(double number);
WATTRUN_API wattrun_value *wattrun_value_new_string(const char *text, size_t length);
WATTRUN_API wattrun_value *wattrun_value_new_list(void);
WATTRUN_API wattrun_value *wattrun_value_new_map(void);

/* Appends to a list, where `key` is NULL, or sets a map's key, which is a string, number or boolean. Takes `key` and
 * `item` even when it fails. */
WATTRUN_API wattrun_status wattrun_value_add(wattrun_value *container, wattrun_value *key, wattrun_value *item,
                                             wattrun_error *err);

WATTRUN_API void wattrun_value_free(wattrun_value *value);

WATTRUN_END_DECLS
#endif
