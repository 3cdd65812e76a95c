/* NVIDIA Grace's ACPI power meters. They give mean power and have no counter. */
#include <stdlib.h>
#include <string.h>

#include "base/number.h"
#include "base/text.h"
#include "sources/hwmon_sources.h"
#include "sources/sysfs.h"

static const double DEFAULT_INTERVAL_SECONDS = 0.05;

static const struct kind {
    const char *label; /* followed by a socket's number */
    const char *word;
    wr_component component;
    wr_scope scope;
    const char *note;
} KINDS[] = {
    {"Module Power Socket ", "module", WR_COMPONENT_OTHER, WR_SCOPE_MODULE, NULL},
    {"Grace Power Socket ", "socket", WR_COMPONENT_CPU, WR_SCOPE_PACKAGE, "the CPU with its memory and I/O"},
    {"CPU Power Socket ", "cpu", WR_COMPONENT_CPU, WR_SCOPE_PART, "inside its socket"},
    {"SysIO Power Socket ", "sysio", WR_COMPONENT_OTHER, WR_SCOPE_PART, "inside its socket"},
};

typedef struct grace {
    size_t count;
    wr_kernel_file power[];
} grace;

static const struct kind *kind_of(const char *label)
{
    for (size_t i = 0; i < WR_COUNT(KINDS); i++) {
        if (wr_text_starts_with(label, KINDS[i].label))
            return &KINDS[i];
    }
    return NULL;
}

static double interval_seconds(wr_findings *findings, const char *folder)
{
    uint64_t milliseconds;

    if (wr_sysfs_u64(findings, folder, "power1_average_interval", &milliseconds) != 0 || milliseconds == 0 ||
        milliseconds > 60000)
        return DEFAULT_INTERVAL_SECONDS;
    return (double)milliseconds / 1000;
}

static bool is_listed(const wr_findings *findings, const char *id)
{
    for (size_t i = 0; i < findings->count; i++) {
        if (strcmp(findings->sensors[i].id, id) == 0)
            return true;
    }
    return false;
}

static void open_meter(wr_findings *findings, grace *meters, const char *folder)
{
    wr_sensor sensor = {.vendor = WR_VENDOR_GRACE, .slot = meters->count, .has_power = true};

    wr_sysfs_text(findings, folder, "power1_oem_info", sensor.name, sizeof sensor.name);
    const struct kind *kind = kind_of(sensor.name);
    if (!kind)
        return;
    wr_snprintf(sensor.id, sizeof sensor.id, "grace:%s-%s", kind->word, sensor.name + strlen(kind->label));
    if (is_listed(findings, sensor.id))
        return;
    int failure = wr_sysfs_open(findings, &meters->power[meters->count], folder, "power1_average");
    if (failure) {
        wr_warn_unreadable(findings, sensor.name, folder, "power1_average", failure);
        return;
    }
    meters->count++;
    sensor.component = kind->component;
    sensor.scope = kind->scope;
    sensor.note = kind->note;
    sensor.power_refresh_seconds = sensor.power_mean_seconds = interval_seconds(findings, folder);
    wr_findings_add(findings, &sensor);
}

/* The SoC id is NVIDIA's JEP106 code and Grace's part number. */
static void explain_absence(wr_findings *findings)
{
    char id[32];

    wr_sysfs_text(findings, wr_sysfs_root(), "devices/soc0/soc_id", id, sizeof id);
    if (strcmp(id, "jep106:036b:0241") == 0 && wattrun_value_count(findings->warnings) == 0)
        wr_warn(findings->warnings, "sensor_unreadable",
                "This Grace CPU shows no power meter, so it is not measured. Load the driver: sudo modprobe "
                "acpi_power_meter");
}

/* Any socket has a meter for its cores, which is not counted. */
static void explain_missing_sockets(wr_findings *findings)
{
    for (size_t i = 0; i < findings->count; i++) {
        const char *id = findings->sensors[i].id;
        const char *number = id + strlen("grace:cpu-");

        if (wr_text_starts_with(id, "grace:cpu-") && !is_listed(findings, wr_path_of("grace:socket-%s", number).text) &&
            !is_listed(findings, wr_path_of("grace:module-%s", number).text))
            wr_warn(findings->warnings, "sensor_unreadable",
                    "Grace socket %s is not in the total: no meter under %s/class/hwmon is labelled 'Grace Power "
                    "Socket %s'.",
                    number, wr_sysfs_root(), number);
    }
}

static bool open_grace(wr_findings *findings, void **state)
{
    wr_path root = wr_path_of("%s/class/hwmon", wr_sysfs_root());
    wr_names entries = wr_sysfs_list(findings, root.text, "hwmon");
    grace *meters = *state = calloc(1, sizeof *meters + 2 * entries.count * sizeof(wr_kernel_file));

    /* The ACPI driver keeps its files on the device, where others keep them in the hwmon folder itself. */
    for (size_t i = 0; meters && i < entries.count; i++) {
        open_meter(findings, meters, wr_path_of("%s/%s/device", root.text, entries.items[i]).text);
        open_meter(findings, meters, wr_path_of("%s/%s", root.text, entries.items[i]).text);
    }
    wr_names_free(&entries);
    if (findings->count == 0)
        explain_absence(findings);
    explain_missing_sockets(findings);
    return meters && !findings->failed;
}

static void read_grace(void *state, size_t slot, unsigned wanted, wr_reading *reading)
{
    if (wanted & WR_READ_POWER)
        reading->watts = wr_read_microwatts(&((grace *)state)->power[slot], reading);
}

static void close_grace(void *state)
{
    grace *meters = state;

    for (size_t i = 0; i < meters->count; i++)
        wr_kernel_file_close(&meters->power[i]);
    free(meters);
}

const wr_source wr_grace_source = {
    .name = "The ACPI power meter",
    .vendor = WR_VENDOR_GRACE,
    .may_block = true, /* each read runs firmware */
    .open = open_grace,
    .read = read_grace,
    .close = close_grace,
};
