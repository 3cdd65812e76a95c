/* The calls that we use of CoreFoundation, IOKit and the private IOReport, loaded at run time. */
#ifndef WR_SOURCES_APPLE_FRAMEWORKS_H
#define WR_SOURCES_APPLE_FRAMEWORKS_H

#include <wattrun/base.h>

/* Any CoreFoundation object. One from a call named Create or Copy is owned; one from Get is borrowed. */
typedef const void *wr_cf;

typedef struct wr_apple_system {
    const char *core_foundation, *io_report, *io_kit; /* the libraries' paths */
    const char *chip;
    uint32_t task; /* this process's Mach port */
} wr_apple_system;

typedef struct wr_frameworks {
    void (*CFRelease)(wr_cf object);
    wr_cf (*CFStringCreateWithCString)(wr_cf allocator, const char *text, uint32_t encoding);
    unsigned char (*CFStringGetCString)(wr_cf string, char *text, long size, uint32_t encoding);
    wr_cf (*CFDictionaryCreateMutableCopy)(wr_cf allocator, long capacity, wr_cf dictionary);
    wr_cf (*CFDictionaryGetValue)(wr_cf dictionary, wr_cf key);
    long (*CFArrayGetCount)(wr_cf array);
    wr_cf (*CFArrayGetValueAtIndex)(wr_cf array, long index);
    unsigned char (*CFNumberGetValue)(wr_cf number, long type, void *value);

    wr_cf (*IOReportCopyChannelsInGroup)(wr_cf group, wr_cf subgroup, uint64_t, uint64_t, uint64_t);
    wr_cf (*IOReportCreateSubscription)(wr_cf, wr_cf channels, wr_cf *subscribed, uint64_t, wr_cf);
    wr_cf (*IOReportCreateSamples)(wr_cf subscription, wr_cf channels, wr_cf);
    wr_cf (*IOReportChannelGetChannelName)(wr_cf channel);
    wr_cf (*IOReportChannelGetUnitLabel)(wr_cf channel);
    int64_t (*IOReportSimpleGetIntegerValue)(wr_cf channel, int32_t);
    int32_t (*IOReportStateGetCount)(wr_cf channel);
    wr_cf (*IOReportStateGetNameForIndex)(wr_cf channel, int32_t index);
    int64_t (*IOReportStateGetResidency)(wr_cf channel, int32_t index);

    bool has_io_kit; /* only memory and temperature need the rest */
    wr_cf (*IOServiceMatching)(const char *class_name);
    uint32_t (*IOServiceGetMatchingService)(uint32_t port, wr_cf consumed_matching);
    wr_cf (*IORegistryEntryCreateCFProperty)(uint32_t entry, wr_cf key, wr_cf allocator, uint32_t options);
    int (*IOObjectRelease)(uint32_t object);
    int (*IOServiceOpen)(uint32_t service, uint32_t task, uint32_t type, uint32_t *connection);
    int (*IOServiceClose)(uint32_t connection);
    int (*IOConnectCallStructMethod)(uint32_t connection, uint32_t selector, const void *in, size_t in_size, void *out,
                                     size_t *out_size);
} wr_frameworks;

/* NULL, or the library or call that is missing. The libraries stay loaded: CoreFoundation cannot be unloaded. */
const char *wr_frameworks_load(wr_frameworks *api, const wr_apple_system *system);

/* These accept NULL, which any of Apple's calls may give and most crash on. */
void wr_cf_release(const wr_frameworks *api, wr_cf object);
wr_cf wr_cf_string(const wr_frameworks *api, const char *text);
wr_cf wr_cf_lookup(const wr_frameworks *api, wr_cf dictionary, const char *key);

typedef struct wr_cf_text {
    char text[64];
} wr_cf_text;

/* Without blanks around it; empty if there is none, or if it is too long. */
wr_cf_text wr_cf_text_of(const wr_frameworks *api, wr_cf string);

/* A subscription to a group of IOReport's channels, with its latest sample. Start with {0}. */
typedef struct wr_ioreport {
    wr_cf channels, subscription, subscribed, sample;
    wr_cf sampled_channels; /* borrowed from the sample */
    long count;             /* of those; 0 if the sample failed */
} wr_ioreport;

void wr_ioreport_open(const wr_frameworks *api, wr_ioreport *report, const char *group, const char *subgroup);
void wr_ioreport_sample(const wr_frameworks *api, wr_ioreport *report);
/* A channel of the latest sample and its name, or NULL and "". */
wr_cf wr_ioreport_channel(const wr_frameworks *api, const wr_ioreport *report, long index, wr_cf_text *name);
void wr_ioreport_close(const wr_frameworks *api, wr_ioreport *report);

#endif
