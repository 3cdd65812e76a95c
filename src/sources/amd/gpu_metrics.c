#include "sources/amd/gpu_metrics.h"

#include <math.h>

#include "base/error.h"

enum {
    HEADER_SIZE = 4,
    SELF_DESCRIBING_REVISION = 9,
};

/* Offsets in the tables of format 1. Energy is a u64 and the others are u16. */
static const struct layout {
    unsigned revision;
    unsigned least_size, most_size;
    unsigned temperature, busy, power;
    unsigned energy; /* 0 for the 32-bit count of revision 0, whose unit is unknown */
} LAYOUTS[] = {
    {0, 80, 80, 16, 28, 34, 0},
    {1, 96, 96, 4, 16, 22, 24},
    {2, 104, 104, 4, 16, 22, 24},
    {3, 120, 120, 4, 16, 22, 24},
    {4, 288, 288, 4, 12, 10, 24},
    {5, 360, 360, 4, 12, 10, 88},
    /* A short-lived 1.6 of another size kept its energy elsewhere. */
    {6, 1664, 1664, 4, 12, 10, 16},
    {7, 2208, 2208, 4, 12, 10, 24},
    {8, 40, WR_GPU_METRICS_MOST_BYTES, 4, 12, 10, 24},
};

typedef enum attribute {
    HOTSPOT = 0,
    SOCKET_POWER = 3,
    BUSY = 4,
    ENERGY = 7,
} attribute;

static uint64_t little_endian(const unsigned char *bytes, size_t width)
{
    uint64_t number = 0;

    while (width-- > 0)
        number = number << 8 | bytes[width];
    return number;
}

static void take(wr_gpu_metrics *metrics, unsigned id, const unsigned char *bytes, size_t width)
{
    uint64_t number = little_endian(bytes, width);

    if (number == UINT64_MAX >> (64 - 8 * width))
        return; /* unfilled */
    if (id == HOTSPOT && number <= 200)
        metrics->temperature_c = (double)number;
    else if (id == SOCKET_POWER && number > 0 && number <= 4000)
        metrics->watts = (double)number;
    else if (id == BUSY && number <= 100)
        metrics->busy_pct = (double)number;
    else if (id == ENERGY && width == 8)
        metrics->energy = number;
}

/* A count, then for each attribute a descriptor and its values. The packing is not documented, so only a walk that
 * ends exactly at the stated size is believed. */
static wr_metrics_result walk_attributes(const unsigned char *bytes, wr_gpu_metrics *metrics)
{
    wr_gpu_metrics walked = *metrics;
    size_t at = HEADER_SIZE + 4;

    if (metrics->size < at)
        return WR_METRICS_MALFORMED;
    for (uint64_t left = little_endian(bytes + HEADER_SIZE, 4); left > 0; left--) {
        if (metrics->size - at < 8)
            return WR_METRICS_UNKNOWN_VERSION;
        uint64_t descriptor = little_endian(bytes + at, 8);
        size_t values = descriptor & 0x3FF;
        unsigned type = descriptor >> 20 & 0xF;
        size_t width = (size_t)1 << type / 2;

        at += 8;
        if (type > 7 || values * width > metrics->size - at)
            return WR_METRICS_UNKNOWN_VERSION;
        if (values == 1)
            take(&walked, descriptor >> 10 & 0x3FF, bytes + at, width);
        at += values * width;
    }
    if (at != metrics->size)
        return WR_METRICS_UNKNOWN_VERSION;
    *metrics = walked;
    return WR_METRICS_OK;
}

static void take_fixed(const unsigned char *bytes, const struct layout *layout, wr_gpu_metrics *metrics)
{
    take(metrics, HOTSPOT, bytes + layout->temperature, 2);
    take(metrics, BUSY, bytes + layout->busy, 2);
    take(metrics, SOCKET_POWER, bytes + layout->power, 2);
    if (layout->energy)
        take(metrics, ENERGY, bytes + layout->energy, 8);
}

wr_metrics_result wr_gpu_metrics_parse(const unsigned char *bytes, size_t length, wr_gpu_metrics *metrics)
{
    *metrics = (wr_gpu_metrics){.watts = NAN, .busy_pct = NAN, .temperature_c = NAN};
    if (length < HEADER_SIZE)
        return WR_METRICS_MALFORMED;
    unsigned size = (unsigned)little_endian(bytes, 2);
    if (size < HEADER_SIZE || size > length || bytes[2] == 0)
        return WR_METRICS_MALFORMED;
    metrics->size = size;
    metrics->format = bytes[2];
    metrics->revision = bytes[3];

    if (metrics->format == 2 || metrics->format == 3)
        return WR_METRICS_OK;
    if (metrics->format == 1 && metrics->revision == SELF_DESCRIBING_REVISION)
        return walk_attributes(bytes, metrics);
    for (size_t i = 0; metrics->format == 1 && i < WR_COUNT(LAYOUTS); i++) {
        if (LAYOUTS[i].revision == metrics->revision && size >= LAYOUTS[i].least_size && size <= LAYOUTS[i].most_size) {
            take_fixed(bytes, &LAYOUTS[i], metrics);
            return WR_METRICS_OK;
        }
    }
    return WR_METRICS_UNKNOWN_VERSION;
}
