/* amdgpu's binary gpu_metrics table. */
#ifndef WR_SOURCES_AMD_GPU_METRICS_H
#define WR_SOURCES_AMD_GPU_METRICS_H

#include <wattrun/base.h>

enum {
    WR_GPU_METRICS_MOST_BYTES = 4096
};

typedef enum wr_metrics_result {
    WR_METRICS_OK,
    WR_METRICS_UNKNOWN_VERSION, /* or a known one of another size. Only the header is filled in */
    WR_METRICS_MALFORMED,
} wr_metrics_result;

typedef struct wr_gpu_metrics {
    unsigned size, format, revision;
    uint64_t energy; /* in 2^-16 J; 0 where the card does not fill it */
    double watts;    /* these three are NaN where it does not */
    double busy_pct;
    double temperature_c;
} wr_gpu_metrics;

/* Tables of formats 2 and 3, which APUs give, hold no energy and are known by their header alone. */
wr_metrics_result wr_gpu_metrics_parse(const unsigned char *bytes, size_t length, wr_gpu_metrics *metrics);

#endif
