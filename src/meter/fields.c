#include "meter/fields.h"

#include <math.h>

#include "value/value.h"

/* clang-format off */
#define FIELD(type, name) {#name, offsetof(type, name)}
#define MEAN_AND_PEAK(type, name) FIELD(type, mean_##name), FIELD(type, peak_##name)
/* clang-format on */
#define LEVELS(type)                                                                                                   \
    MEAN_AND_PEAK(type, power_watts), MEAN_AND_PEAK(type, utilization_pct), MEAN_AND_PEAK(type, memory_used_gb),       \
        MEAN_AND_PEAK(type, temperature_c)

const wr_field wr_sample_fields[WR_MOST_FIELDS] = {
    FIELD(wattrun_sample, energy_joules),
    FIELD(wattrun_sample, cpu_energy_joules),
    FIELD(wattrun_sample, gpu_energy_joules),
    FIELD(wattrun_sample, dram_energy_joules),
    FIELD(wattrun_sample, ane_energy_joules),
    FIELD(wattrun_sample, other_energy_joules),
    FIELD(wattrun_sample, uncertainty_joules),
    FIELD(wattrun_sample, duration_seconds),
    LEVELS(wattrun_sample),
};

const wr_field wr_device_fields[WR_MOST_FIELDS] = {
    FIELD(wattrun_device, energy_joules),
    FIELD(wattrun_device, uncertainty_joules),
    LEVELS(wattrun_device),
    FIELD(wattrun_device, mean_memory_busy_pct),
    FIELD(wattrun_device, memory_total_gb),
    FIELD(wattrun_device, power_limit_watts),
};

static void set_numbers(wattrun_value *map, const void *object, const wr_field *fields)
{
    for (const wr_field *field = fields; field->name; field++) {
        double number = wr_field_of(object, field);

        wr_map_set(map, field->name, isnan(number) ? wr_null() : wr_float(number));
    }
}

static wattrun_value *device_to_value(const wattrun_device *device)
{
    wattrun_value *map = wr_map();

    wr_map_set(map, "id", wr_string(device->id));
    wr_map_set(map, "name", wr_string(device->name));
    wr_map_set(map, "vendor", wr_string(device->vendor));
    wr_map_set(map, "component", wr_string(device->component));
    wr_map_set(map, "method", wr_string(device->method));
    wr_map_set(map, "counted", wr_bool(device->counted));
    wr_map_set(map, "note", wr_string(device->note));
    set_numbers(map, device, wr_device_fields);
    return map;
}

wattrun_status wattrun_sample_to_value(const wattrun_sample *sample, wattrun_value **out, wattrun_error *err)
{
    if (out)
        *out = NULL;
    if (!sample || !out)
        return wr_fail(err, WATTRUN_ERROR_ARGUMENT, "%s is NULL", out ? "the sample" : "the place for the result");

    wattrun_value *map = wr_map(), *devices = wr_list(), *warnings = wr_list(), *unmeasured = wr_list();
    for (const wattrun_device *const *device = sample->devices; *device; device++)
        wr_list_add(devices, device_to_value(*device));
    for (const wattrun_warning *const *warning = sample->warnings; *warning; warning++)
        wr_warn(warnings, (*warning)->code, "%s", (*warning)->message);
    for (const char *const *name = sample->unmeasured; *name; name++)
        wr_list_add(unmeasured, wr_string(*name));

    set_numbers(map, sample, wr_sample_fields);
    wr_map_set(map, "num_snapshots", wr_int((int64_t)sample->num_snapshots));
    wr_map_set(map, "vendor", wr_string(sample->vendor));
    wr_map_set(map, "device_name", wr_string(sample->device_name));
    wr_map_set(map, "device_count", wr_int((int64_t)sample->device_count));
    wr_map_set(map, "energy_method", wr_string(sample->energy_method));
    wr_map_set(map, "unmeasured", unmeasured);
    wr_map_set(map, "devices", devices);
    wr_map_set(map, "warnings", warnings);
    return wr_value_finish(map, out, err);
}
