/* Intel GPUs, Jetson and Grace through the real meter. */
#include <sys/stat.h>
#include <unistd.h>

#include "support/trees.h"

static void i915_counts_the_card_and_not_its_tiles(void **state)
{
    rig *bench = *state;
    tree_card card = tree_add_intel(bench, 0x0B, "i915", "gpu0", 20);

    write_file(card.device.text, "hwmon/hwmon1/name", "i915_gt0\n");
    rig_feed(bench, card.device.text, "hwmon/hwmon1/energy1_input", FEED_ENERGY, 0.8e6, "gpu0", 0);
    write_file(card.hwmon.text, "power1_max", "190000000\n");
    write_file(bench->sysfs, "class/drm/card0/device/uevent", "DRIVER=i915\nPCI_SLOT_NAME=0000:00:02.0\n");
    rig_open(bench, NULL);
    rig_wait(bench, 0.33);
    sim_set_watts(bench->machine, "gpu0", 170);
    rig_window begun = rig_begin(bench);
    rig_wait(bench, 2);
    sim_set_watts(bench->machine, "gpu0", 20);
    rig_end(bench, begun, WATTRUN_SETTLE);
    assert_energy(bench->sample, 340.0, 0.001);
    assert_int_equal(sample_device_count(bench->sample), 1);
    assert_string_equal(bench->sample->vendor, "intel");
    assert_near(bench->sample->peak_power_watts, 170, 2);
    assert_near(bench->sample->mean_temperature_c, 50, 0);
    assert_near(bench->sample->devices[0]->power_limit_watts, 190, 0);
    assert_absent(bench->sample->mean_utilization_pct);
    assert_no_warning(bench->sample);
}

static void xe_counts_the_card_or_else_the_package(void **state)
{
    rig *bench = *state;
    tree_card card = tree_add_intel(bench, 0x0B, "xe", "gpu0", 100);

    rig_feed(bench, card.hwmon.text, "energy2_input", FEED_ENERGY, 0.8e6, "gpu0", 0);
    rig_open(bench, NULL);
    rig_measure(bench, 2, WATTRUN_SETTLE);
    assert_near(bench->sample->energy_joules, 200, 0.01);

    write_file(card.hwmon.text, "energy1_input", "0\n");
    rig_open(bench, NULL);
    rig_measure(bench, 2, WATTRUN_SETTLE);
    assert_near(bench->sample->energy_joules, 160, 0.01);
    assert_contains(bench->sample->devices[0]->note, "package");
}

/* The driver widens its register only when it is read, so the loss does not show as a fall. */
static void a_stop_longer_than_intels_hidden_wrap_is_flagged(void **state)
{
    rig *bench = *state;
    tree_card card = tree_add_intel(bench, 0x0B, "xe", "gpu0", 180);

    rig_open(bench, NULL);
    rig_window begun = rig_begin(bench);
    rig_wait(bench, 1);
    card.counter->shift = -262144e6;
    rig_stall(bench, 2000);
    double truth = rig_end(bench, begun, WATTRUN_SETTLE);
    assert_energy(bench->sample, truth, 1);
    assert_warning(bench->sample, "sampling_gap", "Intel GPU");
}

static void an_intel_card_that_wakes_is_counted_from_then(void **state)
{
    rig *bench = *state;
    tree_card card = tree_add_intel(bench, 0x0B, "xe", "gpu0", 0);

    rig_open(bench, NULL);
    write_file(card.device.text, "power/runtime_status", "suspended\n");
    rig_window begun = rig_begin(bench);
    rig_wait(bench, 10.02);
    write_file(card.device.text, "power/runtime_status", "active\n");
    rig_wait(bench, 0.06);
    sim_set_watts(bench->machine, "gpu0", 100);
    rig_wait(bench, 5);
    double truth = rig_end(bench, begun, WATTRUN_SETTLE);
    assert_energy(bench->sample, truth, 0.01);
    assert_string_equal(bench->sample->warnings[0]->code, "device_asleep");
    assert_null(bench->sample->warnings[1]);
}

static void intels_own_variables_are_said_not_to_apply(void **state)
{
    rig *bench = *state;

    tree_add_intel(bench, 0x0B, "xe", "gpu0", 100);
    tree_add_intel(bench, 0x0C, "i915", "gpu1", 50);
    setenv("ZE_AFFINITY_MASK", "1", 1);
    rig_open(bench, NULL);
    rig_measure(bench, 1, WATTRUN_SETTLE);
    assert_near(bench->sample->energy_joules, 150, 0.01);
    assert_warning(bench->sample, "gpu_order_unknown", "ZE_AFFINITY_MASK");
}

static void orin_nx_counts_its_input_rail(void **state)
{
    rig *bench = *state;

    tree_add_jetson_rail(bench, 0, "VDD_SOC", "board", 12, 0.2);
    tree_add_jetson_rail(bench, 1, "VDD_IN", "board", 12, 1);
    tree_add_jetson_rail(bench, 2, "VDD_CPU_GPU_CV", "board", 12, 0.6);
    write_file(bench->sysfs, "devices/platform/gpu.0/load", "875\n");
    write_file(bench->sysfs, "class/thermal/thermal_zone0/type", "cpu-thermal\n");
    write_file(bench->sysfs, "class/thermal/thermal_zone0/temp", "70000\n");
    write_file(bench->sysfs, "class/thermal/thermal_zone1/type", "gpu-thermal\n");
    write_file(bench->sysfs, "class/thermal/thermal_zone1/temp", "48500\n");
    rig_open(bench, NULL);
    rig_measure(bench, 2, WATTRUN_SETTLE);
    assert_near(bench->sample->energy_joules, 24, 1e-6);
    assert_near(bench->sample->other_energy_joules, 24, 1e-6);
    assert_absent(bench->sample->gpu_energy_joules);
    assert_near(sample_device(bench->sample, "jetson:VDD_CPU_GPU_CV")->energy_joules, 14.4, 1e-6);
    assert_near(bench->sample->mean_utilization_pct, 87.5, 1e-9);
    assert_near(bench->sample->mean_temperature_c, 48.5, 1e-9);
    assert_string_equal(bench->sample->vendor, "jetson");
    assert_string_equal(bench->sample->energy_method, "polling");
    assert_no_warning(bench->sample);
}

static void agx_orin_adds_three_rails(void **state)
{
    rig *bench = *state;

    tree_add_jetson_rail(bench, 0, "VDD_GPU_SOC", "gpu", 30, 1);
    tree_add_jetson_rail(bench, 1, "VDD_CPU_CV", "cpu", 10, 1);
    tree_add_jetson_rail(bench, 2, "VIN_SYS_5V0", "rest", 6, 1);
    tree_add_jetson_rail(bench, 3, "NC", "rest", 6, 9);
    tree_add_jetson_rail(bench, 4, "VDDQ_VDD2_1V8AO", "rest", 6, 0.5);
    rig_open(bench, NULL);
    rig_measure(bench, 2, WATTRUN_SETTLE);
    assert_near(bench->sample->energy_joules, 92, 1e-6);
    assert_int_equal(sample_device_count(bench->sample), 4);
}

static void agx_xavier_splits_its_rails(void **state)
{
    static const char *const rails[] = {"GPU", "CPU", "SOC", "CV", "VDDRQ", "SYS5V"};
    rig *bench = *state;

    for (int i = 0; i < 6; i++)
        tree_add_jetson_rail(bench, i, rails[i], rails[i], i == 3 ? 0 : 6 - i, 1);
    rig_open(bench, NULL);
    rig_measure(bench, 1, WATTRUN_SETTLE);
    assert_near(bench->sample->gpu_energy_joules, 6, 1e-6);
    assert_near(bench->sample->cpu_energy_joules, 5, 1e-6);
    assert_near(bench->sample->dram_energy_joules, 2, 1e-6);
    assert_near(bench->sample->other_energy_joules, 5, 1e-6);
    assert_no_warning(bench->sample);
}

static void jetpack_4_gives_milliwatts(void **state)
{
    rig *bench = *state;
    wr_path monitor = wr_path_of("%s/bus/i2c/drivers/ina3221x/6-0040/iio:device0", bench->sysfs);

    write_file(monitor.text, "rail_name_0", "POM_5V_IN\n");
    write_file(monitor.text, "rail_name_1", "POM_5V_GPU\n");
    rig_feed(bench, monitor.text, "in_power0_input", FEED_POWER, 1000, "board", 7.5);
    rig_feed(bench, monitor.text, "in_power1_input", FEED_POWER, 400, "board", 0);
    rig_open(bench, NULL);
    rig_measure(bench, 2, WATTRUN_SETTLE);
    assert_near(bench->sample->energy_joules, 15, 1e-6);

    assert_int_equal(chmod(wr_path_of("%s/in_power0_input", monitor.text).text, 0), 0);
    rig_open_unprivileged(bench);
    rig_measure(bench, 2, WATTRUN_SETTLE);
    assert_absent(bench->sample->energy_joules);
    assert_warning(bench->sample, "sensor_denied", wr_path_of("sudo chmod a+r %s/in_power0_input", monitor.text).text);
}

static void an_unknown_board_is_listed_and_not_added_up(void **state)
{
    rig *bench = *state;

    tree_add_jetson_rail(bench, 0, "VDD_GPU", "board", 40, 0.5);
    tree_add_jetson_rail(bench, 1, "VIN", "board", 40, 1);
    rig_open(bench, NULL);
    rig_measure(bench, 1, WATTRUN_SETTLE);
    assert_absent(bench->sample->energy_joules);
    assert_near(sample_device(bench->sample, "jetson:VIN")->energy_joules, 40, 1e-6);
    assert_warning(bench->sample, "board_unknown", "--check");
}

static void a_grace_superchip_counts_each_socket(void **state)
{
    rig *bench = *state;

    tree_add_grace_meter(bench, 1, "Grace Power Socket 0", "cpu0", 90, 1);
    tree_add_grace_meter(bench, 2, "CPU Power Socket 0", "cpu0", 90, 0.7);
    tree_add_grace_meter(bench, 3, "SysIO Power Socket 0", "cpu0", 90, 0.1);
    tree_add_grace_meter(bench, 4, "Grace Power Socket 1", "cpu1", 60, 1);
    tree_add_grace_meter(bench, 5, "The whole server", "cpu1", 60, 9);
    rig_open(bench, NULL);
    rig_wait(bench, 0.5);
    sim_set_watts(bench->machine, "cpu0", 240);
    double truth = rig_measure(bench, 2, WATTRUN_SETTLE);
    assert_energy(bench->sample, truth, 0.005);
    assert_near(bench->sample->cpu_energy_joules, bench->sample->energy_joules, 0);
    assert_string_equal(bench->sample->vendor, "grace");
    assert_int_equal(bench->sample->device_count, 2);
    assert_int_equal(sample_device_count(bench->sample), 4);
    assert_no_warning(bench->sample);
}

static void firmwares_unknown_is_not_a_reading(void **state)
{
    rig *bench = *state;

    tree_add_grace_meter(bench, 1, "Grace Power Socket 0", "cpu0", 90, 1);
    write_file(bench->sysfs, "class/hwmon/hwmon1/device/power1_average", "4294967295000\n");
    rig_open(bench, NULL);
    rig_measure(bench, 1, WATTRUN_SETTLE);
    assert_absent(bench->sample->energy_joules);
    assert_warning(bench->sample, "read_failed", "power1_average");
}

static void grace_without_its_driver_gives_the_fix(void **state)
{
    rig *bench = *state;

    write_file(bench->sysfs, "devices/soc0/soc_id", "jep106:036b:0241\n");
    rig_open(bench, NULL);
    rig_measure(bench, 1, 0);
    assert_warning(bench->sample, "sensor_unreadable", "modprobe acpi_power_meter");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        rig_test(i915_counts_the_card_and_not_its_tiles),
        rig_test(xe_counts_the_card_or_else_the_package),
        rig_test(a_stop_longer_than_intels_hidden_wrap_is_flagged),
        rig_test(an_intel_card_that_wakes_is_counted_from_then),
        rig_test(intels_own_variables_are_said_not_to_apply),
        rig_test(orin_nx_counts_its_input_rail),
        rig_test(agx_orin_adds_three_rails),
        rig_test(agx_xavier_splits_its_rails),
        rig_test(jetpack_4_gives_milliwatts),
        rig_test(an_unknown_board_is_listed_and_not_added_up),
        rig_test(a_grace_superchip_counts_each_socket),
        rig_test(firmwares_unknown_is_not_a_reading),
        rig_test(grace_without_its_driver_gives_the_fix),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
