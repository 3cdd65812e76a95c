/* Each file of a machine with every kind of sysfs sensor is damaged in turn, in each way. */
#include <ftw.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "support/trees.h"

#define BYTES(text)                                                                                                    \
    {                                                                                                                  \
        (text), sizeof(text) - 1                                                                                       \
    }

static const struct damage {
    const char *bytes; /* NULL removes the file */
    size_t length;
} DAMAGES[] = {
    {NULL, 0},
    BYTES(""),
    BYTES("\0\0\0\0\0\0\0\0"),
    BYTES("\xff\xfe%n nonsense\x1b\n"),
    BYTES("-99999999999\n"),
    BYTES("99999999999999999999999999999999999999999999\n"),
};

static wr_names files;

static int note_file(const char *path, const struct stat *info, int type, struct FTW *place)
{
    (void)info, (void)place;
    return type == FTW_F ? (int)wr_names_add(&files, path, NULL) : 0;
}

/* Each draws 100 W. */
static const struct {
    const char *id, *folder;
} SENSORS[] = {
    {"0000:10:00.0", "card239"},  {"0000:20:00.0", "card223"},       {"0000:30:00.0", "card207"},
    {"jetson:VDD_IN", "ina3221"}, {"grace:socket-0", "class/hwmon"}, {"rapl:package-0", "powercap"},
};

static void add_machine(rig *bench)
{
    tree_add_amd(bench, 0x10, AMD_MI210, MI200_TABLE, "a", 100);
    tree_add_amd(bench, 0x20, AMD_RADEON, RADEON_TABLE, "b", 100);
    tree_add_kfd_node(bench, 1, 0x10, 0, 0);
    tree_add_kfd_node(bench, 2, 0x20, 0, 0);
    tree_add_intel(bench, 0x30, "xe", "c", 100);
    tree_add_jetson_rail(bench, 0, "VDD_IN", "d", 100, 1);
    tree_add_grace_meter(bench, 1, "Grace Power Socket 0", "e", 100, 1);
    tree_add_grace_meter(bench, 2, "CPU Power Socket 0", "e", 100, 0.7);
    write_file(bench->sysfs, "class/powercap/intel-rapl:0/name", "package-0\n");
    write_file(bench->sysfs, "class/powercap/intel-rapl:0/max_energy_range_uj", "262143328850\n");
    rig_feed(bench, bench->sysfs, "class/powercap/intel-rapl:0/energy_uj", FEED_ENERGY, 1e6, "f", 100);
    assert_int_equal(nftw(bench->sysfs, note_file, 16, FTW_PHYS), 0);
}

/* The sound file is kept under another name, where its feed still finds it. */
static void damage_file(rig *bench, const char *path, const struct damage *damage)
{
    assert_int_equal(rename(path, wr_path_of("%s/sound", (char *)bench->folder).text), 0);
    if (damage->bytes)
        write_bytes("", path, damage->bytes, damage->length);
}

static void mend_file(rig *bench, const char *path)
{
    assert_int_equal(rename(wr_path_of("%s/sound", (char *)bench->folder).text, path), 0);
}

static const wattrun_device *find_device(const wattrun_sample *sample, const char *id)
{
    const wattrun_device *const *device = sample->devices;

    while (*device && strcmp((*device)->id, id) != 0)
        device++;
    return *device;
}

static void damage_before_the_start_costs_one_sensor_at_most_and_never_in_silence(void **state)
{
    rig *bench = *state;
    wattrun_meter_options options = {sizeof options, 100, "amd,intel,jetson,grace,cpu_rapl"};

    add_machine(bench);
    for (size_t i = 0; i < files.count * WR_COUNT(DAMAGES); i++) {
        const char *path = files.items[i / WR_COUNT(DAMAGES)];

        damage_file(bench, path, &DAMAGES[i % WR_COUNT(DAMAGES)]);
        rig_open(bench, &options);
        rig_measure(bench, 0.5, 0);
        for (size_t j = 0; j < WR_COUNT(SENSORS); j++) {
            const wattrun_device *device = find_device(bench->sample, SENSORS[j].id);
            bool is_missing = !device || !device->counted || isnan(device->energy_joules);

            check_that(is_missing ? strstr(path, SENSORS[j].folder) && bench->sample->warnings[0]
                                  : fabs(device->energy_joules - 50) < 0.01,
                       "damage %zu to %s: %s is %s", i % WR_COUNT(DAMAGES), path, SENSORS[j].id,
                       is_missing ? "missing" : "wrong");
        }
        mend_file(bench, path);
    }
    wr_names_free(&files);
}

static void a_gauge_that_goes_bad_takes_nothing_else(void **state)
{
    rig *bench = *state;
    tree_card card = tree_add_amd(bench, 0x10, AMD_MI210, MI200_TABLE, "gpu0", 100);

    for (size_t i = 0; i < WR_COUNT(DAMAGES); i++) {
        write_file(card.hwmon.text, "temp2_input", "55000\n");
        rig_open(bench, NULL);
        if (DAMAGES[i].bytes)
            write_bytes(card.hwmon.text, "temp2_input", DAMAGES[i].bytes, DAMAGES[i].length);
        else
            assert_int_equal(unlink(wr_path_of("%s/temp2_input", card.hwmon.text).text), 0);
        rig_measure(bench, 1, WATTRUN_SETTLE);
        assert_near(bench->sample->energy_joules, 100, 0.01);
        assert_near(bench->sample->mean_utilization_pct, 70, 0);
        assert_absent(bench->sample->mean_temperature_c);
        assert_warning(bench->sample, "read_failed", "temp2_input");
    }
}

static void a_counter_that_goes_bad_for_a_while_loses_little(void **state)
{
    static const struct damage cut_short = BYTES("4000"), zero = BYTES("0\n"), huge = BYTES("18446744073709551615\n");
    rig *bench = *state;
    const char *folder = bench->machine->zones[0].folder;

    sim_add_zone(bench->machine, "intel-rapl:0", "package-0", "cpu0", 40, 1, 262143.32885);
    rig_open(bench, NULL);
    for (size_t i = 0; i < WR_COUNT(DAMAGES) + 3; i++) {
        const struct damage *others[] = {&cut_short, &zero, &huge};
        const struct damage *damage = i < WR_COUNT(DAMAGES) ? &DAMAGES[i] : others[i - WR_COUNT(DAMAGES)];
        rig_window begun = rig_begin(bench);

        rig_wait(bench, 1);
        bench->machine->zones[0].stopped = true;
        assert_int_equal(unlink(wr_path_of("%s/energy_uj", folder).text), 0);
        if (damage->bytes)
            write_bytes(folder, "energy_uj", damage->bytes, damage->length);
        rig_wait(bench, 0.2);
        write_file(folder, "energy_uj", "%s", "");
        bench->machine->zones[0].stopped = false;
        rig_wait(bench, 1);
        double truth = rig_end(bench, begun, 0);
        assert_energy(bench->sample, truth, 0.001);
        assert_non_null(bench->sample->warnings[0]);
    }
}

static void padding_and_windows_line_ends_read_as_clean(void **state)
{
    rig *bench = *state;
    tree_card card = tree_add_amd(bench, 0x10, AMD_RADEON, RADEON_TABLE, "gpu0", 0);
    char padded[4096] = "36000000\n";

    write_bytes(card.hwmon.text, "power1_average", padded, sizeof padded);
    write_file(card.hwmon.text, "name", "amdgpu\r\n");
    write_file(card.device.text, "gpu_busy_percent", "3");
    write_file(card.device.text, "uevent", "DRIVER=amdgpu\r\nPCI_SLOT_NAME=0000:10:00.0\r\n");
    rig_open(bench, NULL);
    rig_measure(bench, 1, 0);
    assert_near(bench->sample->energy_joules, 36, 1e-6);
    assert_near(bench->sample->mean_utilization_pct, 3, 0);
    assert_no_warning(bench->sample);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        rig_test(damage_before_the_start_costs_one_sensor_at_most_and_never_in_silence),
        rig_test(a_gauge_that_goes_bad_takes_nothing_else),
        rig_test(a_counter_that_goes_bad_for_a_while_loses_little),
        rig_test(padding_and_windows_line_ends_read_as_clean),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
