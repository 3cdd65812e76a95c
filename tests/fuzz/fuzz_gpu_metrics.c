#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "fuzz/fuzz.h"
#include "sources/amd/gpu_metrics.h"

static void parse(const uint8_t *data, size_t size)
{
    wr_gpu_metrics metrics;
    bool understood = wr_gpu_metrics_parse(data, size, &metrics) == WR_METRICS_OK;
    bool has_readings =
        metrics.energy || !isnan(metrics.watts) || !isnan(metrics.busy_pct) || !isnan(metrics.temperature_c);

    if (metrics.size > size || (has_readings && !understood) || metrics.energy == UINT64_MAX || metrics.watts > 4000 ||
        metrics.busy_pct > 100 || metrics.temperature_c > 200)
        abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    parse(data, size);
    if (size < 4 || size > UINT16_MAX)
        return 0;
    /* Again with a stated size that is true, so that a read past it is a read past the allocation. */
    uint8_t *table = malloc(size);
    if (!table)
        return 0;
    memcpy(table, data, size);
    table[0] = (uint8_t)size;
    table[1] = (uint8_t)(size >> 8);
    parse(table, size);
    free(table);
    return 0;
}
