/* Building trees. A constructor gives NULL when memory runs out. Adding NULL, or failing to add, marks the container
 * as failed, and the mark spreads to whatever that container is added to. So build a whole tree, children first, and
 * check once with wr_value_finish(). */
#ifndef WR_VALUE_VALUE_H
#define WR_VALUE_VALUE_H

#include <wattrun/value.h>

#include "base/buffer.h"

typedef struct wr_entry {
    wattrun_value *key; /* NULL in a list */
    wattrun_value *value;
} wr_entry;

struct wattrun_value {
    wattrun_kind kind;
    bool failed;
    union {
        bool boolean;
        int64_t integer;
        double number;
        struct {
            char *text; /* terminated, and may hold NULs */
            size_t length;
        };
        struct {
            wr_entry *entries;
            size_t count;
            size_t capacity;
            uint32_t *slots; /* a large map's hash index: an entry's position plus one, or 0 */
            size_t slot_count;
        };
    };
};

wattrun_value *wr_null(void);
wattrun_value *wr_bool(bool boolean);
wattrun_value *wr_int(int64_t integer);
wattrun_value *wr_float(double number);
/* NULL text gives a null value. */
wattrun_value *wr_string(const char *text);
wattrun_value *wr_string_sized(const char *text, size_t length);
wattrun_value *wr_list(void);
wattrun_value *wr_map(void);
wattrun_value *wr_value_copy(const wattrun_value *value);

/* These own what they are given, even when they fail. Setting a key again keeps its position. */
bool wr_list_add(wattrun_value *list, wattrun_value *item);
bool wr_map_set(wattrun_value *map, const char *key, wattrun_value *item);
bool wr_map_set_entry(wattrun_value *map, wattrun_value *key, wattrun_value *item);

/* NULL if absent. */
wattrun_value *wr_map_get(const wattrun_value *map, const char *key);
wr_entry *wr_map_find(const wattrun_value *map, const wattrun_value *key);

/* Same kinds and values, with maps compared in any order. NaN equals NaN. */
bool wr_value_equal(const wattrun_value *a, const wattrun_value *b);

/* Hands a whole tree to the caller, or frees a failed one. */
wattrun_status wr_value_finish(wattrun_value *value, wattrun_value **out, wattrun_error *err);

/* Adds {code, message} to a list of warnings, unless it is there already. The message should give the fix. */
void wr_warn(wattrun_value *warnings, const char *code, const char *format, ...) WR_PRINTF(3, 4);

/* Shorthands for reading a map. */
static inline double wr_get_number(const wattrun_value *map, const char *key)
{
    return wattrun_value_number(wattrun_value_get(map, key));
}

static inline const char *wr_get_string(const wattrun_value *map, const char *key, const char *fallback)
{
    return wattrun_value_string(wattrun_value_get(map, key), fallback);
}

static inline bool wr_get_bool(const wattrun_value *map, const char *key)
{
    return wattrun_value_bool(wattrun_value_get(map, key));
}

#endif
