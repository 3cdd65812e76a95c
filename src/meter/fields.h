/* The numbers of a sample and of a device, by name, in the order in which they are written. */
#ifndef WR_METER_FIELDS_H
#define WR_METER_FIELDS_H

#include <wattrun/meter.h>

typedef struct wr_field {
    const char *name; /* NULL ends a list */
    size_t offset;
} wr_field;

enum {
    WR_MOST_FIELDS = 24
};

extern const wr_field wr_sample_fields[WR_MOST_FIELDS];
extern const wr_field wr_device_fields[WR_MOST_FIELDS];

static inline double wr_field_of(const void *object, const wr_field *field)
{
    return *(const double *)((const char *)object + field->offset);
}

#endif
