#include "sources/source.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

const char *wr_vendor_name(wr_vendor vendor)
{
    static const char *const names[WR_VENDOR_COUNT] = {"nvidia", "amd",   "apple",   "intel",
                                                       "jetson", "grace", "cpu_rapl"};

    return names[vendor];
}

const char *wr_component_name(wr_component component)
{
    static const char *const names[WR_COMPONENT_COUNT] = {"cpu", "gpu", "dram", "ane", "other"};

    return names[component];
}

void wr_reading_blank(wr_reading *reading)
{
    reading->has_count = reading->at_rest = reading->asleep = reading->lost = false;
    reading->count = 0;
    reading->watts = NAN;
    for (size_t i = 0; i < WR_GAUGE_COUNT; i++)
        reading->gauges[i] = NAN;
    reading->problem[0] = '\0';
}

bool wr_findings_add(wr_findings *findings, const wr_sensor *sensor)
{
    if (!wr_array_reserve(&findings->sensors, &findings->capacity, findings->count + 1, sizeof *sensor)) {
        findings->failed = true;
        return false;
    }
    findings->sensors[findings->count++] = *sensor;
    return true;
}

static const char *value_in(const char *const *entries, const char *name)
{
    size_t length = strlen(name);

    for (; entries && *entries; entries++) {
        if (strncmp(*entries, name, length) == 0 && (*entries)[length] == '=')
            return *entries + length + 1;
    }
    return NULL;
}

bool wr_findings_copy_variables(wr_findings *findings, const char *const *environment)
{
    static const char *const names[] = {"CUDA_VISIBLE_DEVICES",  "CUDA_DEVICE_ORDER",  "ROCR_VISIBLE_DEVICES",
                                        "HIP_VISIBLE_DEVICES",   "GPU_DEVICE_ORDINAL", "ZE_AFFINITY_MASK",
                                        "ONEAPI_DEVICE_SELECTOR"};

    for (size_t i = 0; i < WR_COUNT(names); i++) {
        const char *value = environment ? value_in(environment, names[i]) : getenv(names[i]);
        char *entry = value ? wr_format("%s=%s", names[i], value) : NULL;

        findings->failed |= value && (!entry || wr_names_add(&findings->variables, entry, NULL) != WATTRUN_OK);
        free(entry);
    }
    return !findings->failed;
}

const char *wr_job_variable(const wr_findings *findings, const char *name)
{
    return value_in((const char *const *)findings->variables.items, name);
}
