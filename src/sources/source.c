#include "sources/source.h"

#include <math.h>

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
