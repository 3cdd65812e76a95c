#include "base/file.h"
#include "sources/amd/gpu_metrics.h"
#include "support/testing.h"

typedef struct table {
    unsigned char bytes[WR_GPU_METRICS_MOST_BYTES];
    size_t size;
} table;

static void put(table *into, size_t offset, uint64_t number, size_t width)
{
    for (size_t i = 0; i < width; i++)
        into->bytes[offset + i] = (unsigned char)(number >> 8 * i);
    into->size = offset + width > into->size ? offset + width : into->size;
}

static table unfilled(unsigned revision, size_t size)
{
    table blank = {.size = size};

    memset(blank.bytes, 0xFF, sizeof blank.bytes);
    put(&blank, 0, size | 1U << 16 | revision << 24, 4);
    return blank;
}

static wr_gpu_metrics parsed(const table *from, wr_metrics_result expected)
{
    wr_gpu_metrics metrics;

    assert_int_equal(wr_gpu_metrics_parse(from->bytes, from->size, &metrics), expected);
    return metrics;
}

static wr_gpu_metrics captured(const char *path)
{
    wr_buffer file = {0};
    wr_gpu_metrics metrics;
    wattrun_error err;

    assert_ok(wr_file_read(shared_path(path), 1 << 16, &file, &err), err);
    assert_int_equal(wr_gpu_metrics_parse((const unsigned char *)file.data, file.length, &metrics), WR_METRICS_OK);
    wr_buffer_free(&file);
    return metrics;
}

static void real_tables(void **state)
{
    wr_gpu_metrics radeon = captured("captures/amd-rx6900xt/sys/class/drm/card0/device/gpu_metrics");
    wr_gpu_metrics apu = captured("captures/amd-phoenix/sys/class/drm/card1/device/gpu_metrics");

    (void)state;
    assert_int_equal(radeon.revision, 3);
    assert_int_equal(radeon.energy, 17691682);
    assert_near(radeon.watts, 36, 0);
    assert_near(radeon.temperature_c, 56, 0);
    assert_int_equal(apu.format, 2);
    assert_int_equal(apu.energy, 0);
}

static void each_fixed_layout(void **state)
{
    static const struct {
        unsigned revision, size, temperature, busy, power, energy;
    } layouts[] = {{0, 80, 16, 28, 34, 0},   {1, 96, 4, 16, 22, 24},   {2, 104, 4, 16, 22, 24},
                   {3, 120, 4, 16, 22, 24},  {4, 288, 4, 12, 10, 24},  {5, 360, 4, 12, 10, 88},
                   {6, 1664, 4, 12, 10, 16}, {7, 2208, 4, 12, 10, 24}, {8, 3872, 4, 12, 10, 24}};

    (void)state;
    for (size_t i = 0; i < WR_COUNT(layouts); i++) {
        table filled = unfilled(layouts[i].revision, layouts[i].size);
        wr_gpu_metrics metrics = parsed(&filled, WR_METRICS_OK);

        assert_int_equal(metrics.energy, 0);
        assert_absent(fmax(metrics.watts, fmax(metrics.busy_pct, metrics.temperature_c)));
        put(&filled, layouts[i].temperature, 61, 2);
        put(&filled, layouts[i].busy, 97, 2);
        put(&filled, layouts[i].power, 540, 2);
        if (layouts[i].energy)
            put(&filled, layouts[i].energy, 0x123456789ABC, 8);
        metrics = parsed(&filled, WR_METRICS_OK);
        assert_int_equal(metrics.energy, layouts[i].energy ? 0x123456789ABC : 0);
        assert_near(metrics.watts, 540, 0);
        assert_near(metrics.busy_pct, 97, 0);
        assert_near(metrics.temperature_c, 61, 0);

        while (filled.size-- > 0)
            assert_int_equal(parsed(&filled, WR_METRICS_MALFORMED).energy, 0);
    }
}

static void add_attribute(table *into, unsigned id, unsigned type, size_t values, uint64_t value)
{
    put(into, into->size, values | id << 10 | type << 20, 8);
    for (size_t i = 0; i < values; i++)
        put(into, into->size, value, (size_t)1 << type / 2);
    put(into, 0, into->size, 2);
    into->bytes[4]++;
}

static void a_table_that_describes_itself(void **state)
{
    table walked = unfilled(9, 8);

    (void)state;
    put(&walked, 4, 0, 4);
    add_attribute(&walked, 0, 2, 1, 70);
    add_attribute(&walked, 3, 2, 1, 650);
    add_attribute(&walked, 30, 4, 8, 1);
    add_attribute(&walked, 4, 2, 1, 99);
    add_attribute(&walked, 7, 6, 1, 1ULL << 40);
    wr_gpu_metrics metrics = parsed(&walked, WR_METRICS_OK);
    assert_int_equal(metrics.energy, 1ULL << 40);
    assert_near(metrics.watts, 650, 0);
    assert_near(metrics.busy_pct, 99, 0);
    assert_near(metrics.temperature_c, 70, 0);

    table padded = walked;
    padded.size += 6;
    put(&padded, 0, padded.size, 2);
    assert_int_equal(parsed(&padded, WR_METRICS_UNKNOWN_VERSION).energy, 0);
    put(&walked, 4, UINT32_MAX, 4);
    assert_int_equal(parsed(&walked, WR_METRICS_UNKNOWN_VERSION).energy, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(real_tables),
        cmocka_unit_test(each_fixed_layout),
        cmocka_unit_test(a_table_that_describes_itself),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
