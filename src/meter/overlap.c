/* Where two sensors cover the same silicon, the pair that tells the CPU from the GPU wins, and after that a counter. */
#include "meter/overlap.h"

#include <string.h>

/* What the machine has, of the sensors that contain or sit inside another source's. */
typedef struct census {
    size_t rapl_packages;
    size_t grace_packages;
    size_t grace_modules;
    size_t amd_modules;
    size_t nvidia_gpus;
    size_t rails;
} census;

static bool is(const wr_sensor *sensor, wr_vendor vendor, wr_scope scope)
{
    return sensor->vendor == vendor && sensor->scope == scope;
}

static census take_census(const wr_found *found, size_t count)
{
    census has = {0};

    for (size_t i = 0; i < count; i++) {
        const wr_sensor *sensor = &found[i].sensor;

        has.rapl_packages += is(sensor, WR_VENDOR_CPU_RAPL, WR_SCOPE_PACKAGE);
        has.grace_packages += is(sensor, WR_VENDOR_GRACE, WR_SCOPE_PACKAGE);
        has.grace_modules += is(sensor, WR_VENDOR_GRACE, WR_SCOPE_MODULE);
        has.amd_modules += is(sensor, WR_VENDOR_AMD, WR_SCOPE_MODULE);
        has.nvidia_gpus +=
            is(sensor, WR_VENDOR_NVIDIA, WR_SCOPE_DEVICE) && (sensor->counter_method || sensor->has_power);
        has.rails += sensor->scope == WR_SCOPE_RAIL;
    }
    return has;
}

/* A Grace Hopper module stands in for its CPU and GPU unless both have sensors of their own. */
static bool grace_modules_count(const census *has)
{
    return has->grace_modules > 0 && (has->nvidia_gpus == 0 || has->grace_packages < has->grace_modules);
}

/* NVML lists a Jetson's own GPU, and also any card in its PCIe slot, which has its own supply. */
static bool is_built_into_jetson(const wr_sensor *gpu)
{
    static const char *const marks[] = {"nvgpu", "Tegra", "Xavier", "Orin", "Thor"};

    for (size_t i = 0; i < WR_COUNT(marks); i++) {
        if (strstr(gpu->name, marks[i]))
            return true;
    }
    return false;
}

static bool is_inside_another(const wr_sensor *gpu, const census *has)
{
    return grace_modules_count(has) || (has->rails > 0 && is_built_into_jetson(gpu));
}

/* Why the sensor's energy is already in the total, or NULL. */
static const char *overlap_of(const wr_sensor *sensor, const census *has)
{
    switch (sensor->scope) {
    case WR_SCOPE_PART:
        return sensor->note ? sensor->note : "inside another sensor";
    case WR_SCOPE_PLATFORM:
        return "the whole machine, which overlaps the rest";
    case WR_SCOPE_APU:
        return has->rapl_packages > 0 ? "includes the CPU, whose RAPL package counts both" : NULL;
    case WR_SCOPE_MODULE:
        return sensor->vendor == WR_VENDOR_GRACE && !grace_modules_count(has) ? "its CPU and GPU are counted apart"
                                                                              : NULL;
    case WR_SCOPE_PACKAGE:
        if (sensor->vendor == WR_VENDOR_GRACE)
            return grace_modules_count(has) ? "inside its module" : NULL;
        return has->amd_modules > 0 ? "inside its APU's socket" : NULL;
    case WR_SCOPE_DEVICE:
        if (sensor->vendor == WR_VENDOR_NVIDIA && is_inside_another(sensor, has))
            return grace_modules_count(has) ? "inside its module" : "inside the board's rails";
        return NULL;
    case WR_SCOPE_RAIL:
        return NULL;
    }
    return NULL;
}

static bool holds_cpu_and_gpu(const wr_sensor *sensor)
{
    return sensor->scope == WR_SCOPE_APU || sensor->scope == WR_SCOPE_MODULE;
}

void wr_overlap_settle(wr_found *found, size_t count, wattrun_value *warnings)
{
    census has = take_census(found, count);
    const wr_sensor *platform = NULL;
    bool any_counted = false;

    for (size_t i = 0; i < count; i++) {
        wr_sensor *sensor = &found[i].sensor;
        const char *overlap = overlap_of(sensor, &has);

        /* The job runs on the CPU, so a sensor that holds one counts even if its GPU is hidden. */
        found[i].counted = !overlap && (!sensor->hidden_by || holds_cpu_and_gpu(sensor));
        if (overlap) {
            sensor->note = overlap;
        } else if (holds_cpu_and_gpu(sensor)) {
            sensor->component = WR_COMPONENT_OTHER;
            sensor->note = "CPU and GPU together";
        }
        if (is(sensor, WR_VENDOR_NVIDIA, WR_SCOPE_PART) && !is_inside_another(sensor, &has))
            wr_warn(
                warnings, "no_power_reading",
                "%s (%s) reports neither energy nor power, as is usual for a virtual GPU, so it is not in the total.",
                sensor->name, sensor->id);
        any_counted |= found[i].counted;
        if (sensor->scope == WR_SCOPE_PLATFORM)
            platform = sensor;
    }
    if (platform && !any_counted)
        wr_warn(warnings, "platform_only",
                "%s covers the whole machine and is often wrong, so it is listed but never counted.", platform->id);
}
