#include "meter/overlap.h"

void wr_overlap_settle(wr_found *found, size_t count, wattrun_value *warnings)
{
    (void)warnings;
    for (size_t i = 0; i < count; i++) {
        const wr_sensor *sensor = &found[i].sensor;

        found[i].counted =
            !sensor->hidden_by && (sensor->scope == WR_SCOPE_DEVICE || sensor->scope == WR_SCOPE_PACKAGE);
    }
}
