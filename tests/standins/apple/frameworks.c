/* Takes the place of CoreFoundation, IOReport and IOKit. As they do, it crashes on NULL or an object of the wrong type.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "mac.h"

mac standin_mac;

typedef enum type {
    STRING,
    NUMBER,
    ARRAY,
    DICTIONARY,
    CHANNEL,
    SUBSCRIPTION,
} type;

enum {
    ACCELERATOR = 1,
    SMC_SERVICE,
    SMC_CONNECTION,
};

/* An object owns its children. A dictionary has one entry, whose key is its text. */
typedef struct object {
    type kind;
    bool is_owned;
    char text[96];
    int64_t numbers[3];
    long count;
    struct object *children[MAC_MOST_CHANNELS];
} object;

static const object *as(type kind, const object *given)
{
    if (!given || given->kind != kind)
        abort();
    return given;
}

static object *make(type kind, const char *text)
{
    object *made = text ? calloc(1, sizeof *made) : NULL;

    if (made) {
        made->kind = kind;
        snprintf(made->text, sizeof made->text, "%s", text);
    }
    return made;
}

static object *add_child(object *parent, type kind, const char *text)
{
    return parent->children[parent->count++] = make(kind, text);
}

static object *create(type kind, const char *text)
{
    object *made = ++standin_mac.creations == standin_mac.failed_creation ? NULL : make(kind, text);

    if (made) {
        made->is_owned = true;
        standin_mac.live++;
    }
    return made;
}

static void destroy(object *doomed)
{
    for (long i = 0; doomed && i < doomed->count; i++)
        destroy(doomed->children[i]);
    free(doomed);
}

void CFRelease(object *owned)
{
    if (!owned || !owned->is_owned)
        abort();
    standin_mac.live--;
    destroy(owned);
}

object *CFStringCreateWithCString(const void *allocator, const char *text, uint32_t encoding)
{
    return allocator || encoding != 0x08000100 ? NULL : create(STRING, text);
}

unsigned char CFStringGetCString(const object *string, char *text, long size, uint32_t encoding)
{
    return encoding == 0x08000100 && snprintf(text, (size_t)size, "%s", as(STRING, string)->text) < size;
}

object *CFDictionaryCreateMutableCopy(const void *allocator, long capacity, const object *dictionary)
{
    return allocator || capacity < 0 ? NULL : create(DICTIONARY, as(DICTIONARY, dictionary)->text);
}

const object *CFDictionaryGetValue(const object *dictionary, const object *key)
{
    return strcmp(as(DICTIONARY, dictionary)->text, as(STRING, key)->text) == 0 ? dictionary->children[0] : NULL;
}

long CFArrayGetCount(const object *array)
{
    return as(ARRAY, array)->count;
}

const object *CFArrayGetValueAtIndex(const object *array, long index)
{
    return as(CHANNEL, index >= 0 && index < CFArrayGetCount(array) ? array->children[index] : NULL);
}

unsigned char CFNumberGetValue(const object *number, long number_type, int64_t *value)
{
    *value = as(NUMBER, number)->numbers[0];
    return number_type == 4;
}

object *IOReportCopyChannelsInGroup(const object *group, const object *subgroup)
{
    return create(DICTIONARY, as(STRING, subgroup ? subgroup : group)->text);
}

object *IOReportCreateSubscription(const void *unused, const object *channels, object **subscribed)
{
    *subscribed = create(DICTIONARY, as(DICTIONARY, channels)->text);
    return unused ? NULL : create(SUBSCRIPTION, channels->text);
}

/* A channel's children are its name, its unit and the names of its states. */
static object *add_channel(object *array, const char *name, const char *unit)
{
    object *channel = add_child(array, CHANNEL, "");

    add_child(channel, STRING, name);
    add_child(channel, STRING, unit);
    return channel;
}

object *IOReportCreateSamples(const object *subscription, const object *channels)
{
    const char *group = as(SUBSCRIPTION, subscription)->text;
    object *sample =
        as(DICTIONARY, channels) && !standin_mac.fails_to_sample ? create(DICTIONARY, "IOReportChannels") : NULL;
    object *array = sample ? add_child(sample, ARRAY, "") : NULL;

    for (int i = 0; array && strcmp(group, "Energy Model") == 0 && i < standin_mac.channel_count; i++) {
        const mac_channel *channel = &standin_mac.channels[i];

        add_channel(array, channel->name, channel->unit)->numbers[0] = channel->count;
    }
    if (array && strcmp(group, "GPU Performance States") == 0) {
        object *states = add_channel(array, "GPUPH", "24Mticks");

        add_child(states, STRING, "OFF");
        add_child(states, STRING, "P1");
        add_child(states, STRING, "P2");
        memcpy(states->numbers, standin_mac.residency, sizeof states->numbers);
    }
    return sample;
}

const object *IOReportChannelGetChannelName(const object *channel)
{
    return as(CHANNEL, channel)->children[0];
}

const object *IOReportChannelGetUnitLabel(const object *channel)
{
    return as(CHANNEL, channel)->children[1];
}

int32_t IOReportStateGetCount(const object *channel)
{
    return (int32_t)as(CHANNEL, channel)->count - 2;
}

int64_t IOReportSimpleGetIntegerValue(const object *channel, int32_t index)
{
    return IOReportStateGetCount(channel) > 0 ? INT64_MIN : channel->numbers[index];
}

const object *IOReportStateGetNameForIndex(const object *channel, int32_t index)
{
    return as(CHANNEL, channel)->children[2 + index];
}

int64_t IOReportStateGetResidency(const object *channel, int32_t index)
{
    return as(CHANNEL, channel)->numbers[index];
}

object *IOServiceMatching(const char *class_name)
{
    return create(DICTIONARY, class_name);
}

uint32_t IOServiceGetMatchingService(uint32_t port, object *matching)
{
    const char *name = as(DICTIONARY, matching)->text;
    uint32_t service = port                             ? 0
                       : !strcmp(name, "IOAccelerator") ? ACCELERATOR
                       : !strcmp(name, "AppleSMC")      ? SMC_SERVICE
                                                        : 0;

    CFRelease(matching);
    standin_mac.live += service != 0;
    return service;
}

object *IORegistryEntryCreateCFProperty(uint32_t entry, const object *key)
{
    bool is_known = entry == ACCELERATOR && strcmp(as(STRING, key)->text, "PerformanceStatistics") == 0;
    object *statistics = is_known ? create(DICTIONARY, "Alloc system memory") : NULL;

    if (statistics)
        add_child(statistics, NUMBER, "")->numbers[0] = standin_mac.memory_bytes;
    return statistics;
}

int IOObjectRelease(uint32_t service)
{
    standin_mac.live -= service == ACCELERATOR || service == SMC_SERVICE;
    return 0;
}

int IOServiceOpen(uint32_t service, uint32_t task, uint32_t kind, uint32_t *connection)
{
    if (service != SMC_SERVICE || task == 0 || kind != 0)
        return -1;
    *connection = SMC_CONNECTION;
    standin_mac.live++;
    return 0;
}

int IOServiceClose(uint32_t connection)
{
    standin_mac.live -= connection == SMC_CONNECTION;
    return 0;
}

static uint32_t word_at(const uint8_t *message, size_t offset)
{
    uint32_t word;

    memcpy(&word, message + offset, sizeof word);
    return word;
}

static uint32_t code_of(const char *letters)
{
    return __builtin_bswap32(word_at((const uint8_t *)letters, 0));
}

/* The SMC's message has its key at 0, size at 28, type at 32, result at 40, command at 42, index at 44 and data at 48.
 */
int IOConnectCallStructMethod(uint32_t connection, uint32_t selector, const uint8_t *in, size_t in_size, uint8_t *out,
                              const size_t *out_size)
{
    static const char *const keys[] = {"#KEY", "PSTR", "Te05", "Tg05", "Tg0D", "Tg0L", "Tp01", "VP0R"};
    const float values[] = {0, 30, 95, standin_mac.gpu_celsius[0], standin_mac.gpu_celsius[1], 1.5F, 99, 12};
    const uint32_t count = sizeof keys / sizeof *keys;
    uint32_t at = in[42] == 8 ? word_at(in, 44) : 0;

    if (connection != SMC_CONNECTION || selector != 2 || in_size != 80 || *out_size != 80)
        return -1;
    while (in[42] != 8 && at < count && code_of(keys[at]) != word_at(in, 0))
        at++;
    memset(out, 0, 80);
    out[40] = at >= count || (in[42] == 5 && word_at(in, 28) != 4) ? 132 : 0;
    if (out[40])
        return 0;
    uint32_t key = code_of(keys[at]), size_and_type[] = {4, code_of(at == 0 ? "ui32" : "flt ")};
    if (in[42] == 8)
        memcpy(out, &key, sizeof key);
    else if (in[42] == 9)
        memcpy(out + 28, size_and_type, sizeof size_and_type);
    else if (at == 0)
        out[51] = (uint8_t)count;
    else
        memcpy(out + 48, &values[at], sizeof *values);
    return 0;
}
