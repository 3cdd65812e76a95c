/* Memory that is all freed at once, for the many small things that live as long as one composition. A failure is
 * remembered, and text that could not be made is empty, so a writer checks now and then. */
#ifndef WR_RECIPE_POOL_H
#define WR_RECIPE_POOL_H

#include "base/error.h"

/* Start with {0}. */
typedef struct wr_pool {
    struct wr_pool_block *newest;
    size_t total_bytes;
    wattrun_status status;
} wr_pool;

/* Zeroed, or NULL. */
void *wr_pool_allocate(wr_pool *pool, size_t size);
const char *wr_pool_slice(wr_pool *pool, const char *text, size_t length);
const char *wr_pool_concat(wr_pool *pool, const char *a, const char *b, const char *c);
/* With the separator only if neither part is empty. */
const char *wr_pool_join(wr_pool *pool, const char *a, const char *separator, const char *b);
const char *wr_pool_replace(wr_pool *pool, const char *text, const char *old, const char *replacement);

wattrun_status wr_pool_check(const wr_pool *pool, wattrun_error *err);
void wr_pool_free(wr_pool *pool);

#endif
