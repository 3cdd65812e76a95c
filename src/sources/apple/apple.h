/* Apple Silicon through IOReport, which needs no root. All but the system's paths builds on any system. */
#ifndef WR_SOURCES_APPLE_APPLE_H
#define WR_SOURCES_APPLE_APPLE_H

#include "sources/apple/frameworks.h"
#include "sources/source.h"

/* macOS only. */
extern const wr_source wr_apple_source;

bool wr_apple_open(const wr_apple_system *system, wr_findings *findings, void **state);
void wr_apple_refresh(void *state);
void wr_apple_read(void *state, size_t slot, unsigned wanted, wr_reading *reading);
void wr_apple_close(void *state);

#define WR_APPLE_SOURCE(open_function)                                                                                 \
    {                                                                                                                  \
        .name = "IOReport", .vendor = WR_VENDOR_APPLE, .may_block = true, .open = (open_function),                     \
        .refresh = wr_apple_refresh, .read = wr_apple_read, .close = wr_apple_close,                                   \
    }

#endif
