#include "sources/apple/frameworks.h"

#include <dlfcn.h>
#include <string.h>

#include "base/error.h"
#include "base/text.h"

enum {
    UTF8 = 0x08000100
};

typedef struct call {
    const char *name;
    size_t offset;
} call;

#define CALL(name)                                                                                                     \
    {                                                                                                                  \
#name, offsetof(wr_frameworks, name)                                                                           \
    }

static const call CORE_FOUNDATION[] = {
    CALL(CFRelease),
    CALL(CFStringCreateWithCString),
    CALL(CFStringGetCString),
    CALL(CFDictionaryCreateMutableCopy),
    CALL(CFDictionaryGetValue),
    CALL(CFArrayGetCount),
    CALL(CFArrayGetValueAtIndex),
    CALL(CFNumberGetValue),
};

static const call IO_REPORT[] = {
    CALL(IOReportCopyChannelsInGroup),   CALL(IOReportCreateSubscription),   CALL(IOReportCreateSamples),
    CALL(IOReportChannelGetChannelName), CALL(IOReportChannelGetUnitLabel),  CALL(IOReportSimpleGetIntegerValue),
    CALL(IOReportStateGetCount),         CALL(IOReportStateGetNameForIndex), CALL(IOReportStateGetResidency),
};

static const call IO_KIT[] = {
    CALL(IOServiceMatching),
    CALL(IOServiceGetMatchingService),
    CALL(IORegistryEntryCreateCFProperty),
    CALL(IOObjectRelease),
    CALL(IOServiceOpen),
    CALL(IOServiceClose),
    CALL(IOConnectCallStructMethod),
};

static const char *load(wr_frameworks *api, const char *path, const call *calls, size_t count)
{
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);

    if (!library)
        return path;
    for (size_t i = 0; i < count; i++) {
        void *address = dlsym(library, calls[i].name);

        if (!address)
            return calls[i].name;
        memcpy((char *)api + calls[i].offset, &address, sizeof address);
    }
    return NULL;
}

const char *wr_frameworks_load(wr_frameworks *api, const wr_apple_system *system)
{
    const char *missing = load(api, system->core_foundation, CORE_FOUNDATION, WR_COUNT(CORE_FOUNDATION));

    if (!missing)
        missing = load(api, system->io_report, IO_REPORT, WR_COUNT(IO_REPORT));
    api->has_io_kit = !missing && !load(api, system->io_kit, IO_KIT, WR_COUNT(IO_KIT));
    return missing;
}

void wr_cf_release(const wr_frameworks *api, wr_cf object)
{
    if (object)
        api->CFRelease(object);
}

wr_cf wr_cf_string(const wr_frameworks *api, const char *text)
{
    return text ? api->CFStringCreateWithCString(NULL, text, UTF8) : NULL;
}

wr_cf wr_cf_lookup(const wr_frameworks *api, wr_cf dictionary, const char *key)
{
    wr_cf string = dictionary ? wr_cf_string(api, key) : NULL;
    wr_cf value = string ? api->CFDictionaryGetValue(dictionary, string) : NULL;

    wr_cf_release(api, string);
    return value;
}

wr_cf_text wr_cf_text_of(const wr_frameworks *api, wr_cf string)
{
    wr_cf_text trimmed = {""};
    char raw[sizeof trimmed.text];

    if (string && api->CFStringGetCString(string, raw, sizeof raw, UTF8))
        wr_text_copy(trimmed.text, sizeof trimmed.text, wr_text_trim(raw));
    return trimmed;
}

void wr_ioreport_open(const wr_frameworks *api, wr_ioreport *report, const char *group, const char *subgroup)
{
    wr_cf group_name = wr_cf_string(api, group);
    wr_cf subgroup_name = wr_cf_string(api, subgroup);
    wr_cf channels = group_name ? api->IOReportCopyChannelsInGroup(group_name, subgroup_name, 0, 0, 0) : NULL;

    report->channels = channels ? api->CFDictionaryCreateMutableCopy(NULL, 0, channels) : NULL;
    if (report->channels)
        report->subscription = api->IOReportCreateSubscription(NULL, report->channels, &report->subscribed, 0, NULL);
    wr_cf_release(api, channels);
    wr_cf_release(api, subgroup_name);
    wr_cf_release(api, group_name);
}

void wr_ioreport_sample(const wr_frameworks *api, wr_ioreport *report)
{
    wr_cf_release(api, report->sample);
    report->sample =
        report->subscription ? api->IOReportCreateSamples(report->subscription, report->channels, NULL) : NULL;
    report->sampled_channels = wr_cf_lookup(api, report->sample, "IOReportChannels");
    report->count = report->sampled_channels ? api->CFArrayGetCount(report->sampled_channels) : 0;
}

wr_cf wr_ioreport_channel(const wr_frameworks *api, const wr_ioreport *report, long index, wr_cf_text *name)
{
    wr_cf channel = api->CFArrayGetValueAtIndex(report->sampled_channels, index);

    *name = wr_cf_text_of(api, channel ? api->IOReportChannelGetChannelName(channel) : NULL);
    return channel;
}

void wr_ioreport_close(const wr_frameworks *api, wr_ioreport *report)
{
    wr_cf_release(api, report->sample);
    wr_cf_release(api, report->subscription);
    wr_cf_release(api, report->subscribed);
    wr_cf_release(api, report->channels);
    *report = (wr_ioreport){0};
}
