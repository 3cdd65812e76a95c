/* The GPU's utilisation from IOReport, its memory from the accelerator's statistics, and its temperature from the SMC.
 * Each is absent on its own where the system does not give it. */
#ifndef WR_SOURCES_APPLE_GAUGES_H
#define WR_SOURCES_APPLE_GAUGES_H

#include "sources/apple/frameworks.h"
#include "sources/source.h"

enum {
    WR_MOST_SMC_KEYS = 8
};

/* Start with {0}. */
typedef struct wr_apple_gauges {
    wr_ioreport states;
    double busy_residency, total_residency; /* as last read */
    uint32_t accelerator;
    uint32_t smc;
    uint32_t temperature_keys[WR_MOST_SMC_KEYS];
    size_t key_count;
} wr_apple_gauges;

void wr_apple_gauges_open(const wr_frameworks *api, wr_apple_gauges *gauges, uint32_t task);
void wr_apple_gauges_read(const wr_frameworks *api, wr_apple_gauges *gauges, wr_reading *reading);
void wr_apple_gauges_close(const wr_frameworks *api, wr_apple_gauges *gauges);

#endif
