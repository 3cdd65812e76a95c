#include "system/host.h"

#include <ctype.h>
#include <dirent.h>
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/buffer.h"
#include "base/kernel_file.h"
#include "base/text.h"

#define DIGITS "0123456789"

enum {
    FIRST_READ_BYTES = 8192,
    MOST_BYTES = 16 << 20,
};

struct wr_host {
    wr_kernel_file stat, meminfo, diskstats, net_dev;
    wr_buffer text;
};

wr_host *wr_host_open(void)
{
    wr_host *host = calloc(1, sizeof *host);
    const char *root = wr_procfs_root();

    if (host && (wr_kernel_file_open(&host->stat, root, "stat") == ENOMEM ||
                 wr_kernel_file_open(&host->meminfo, root, "meminfo") == ENOMEM ||
                 wr_kernel_file_open(&host->diskstats, root, "diskstats") == ENOMEM ||
                 wr_kernel_file_open(&host->net_dev, root, "net/dev") == ENOMEM)) {
        wr_host_close(host);
        return NULL;
    }
    return host;
}

void wr_host_close(wr_host *host)
{
    if (!host)
        return;
    wr_kernel_file_close(&host->stat);
    wr_kernel_file_close(&host->meminfo);
    wr_kernel_file_close(&host->diskstats);
    wr_kernel_file_close(&host->net_dev);
    wr_buffer_free(&host->text);
    free(host);
}

/* The kernel hands over a list of devices a page at a time, and other files whole. Empty if it cannot be read. */
static const char *read_whole(wr_kernel_file *file, bool is_list, wr_buffer *text)
{
    text->length = 0;
    if (!wr_buffer_reserve(text, FIRST_READ_BYTES) ||
        wr_kernel_file_bytes(file, text->data, text->capacity - 1, &text->length) != 0)
        return "";
    while (text->length < MOST_BYTES && (is_list || text->length == text->capacity - 1)) {
        if (!wr_buffer_reserve(text, FIRST_READ_BYTES))
            return "";
        ssize_t count =
            pread(file->fd, text->data + text->length, text->capacity - text->length - 1, (off_t)text->length);
        if (count <= 0)
            break;
        text->length += (size_t)count;
    }
    text->data[text->length] = '\0';
    return text->data;
}

static bool is_partition_of(const char *name, const char *disk)
{
    size_t length = strlen(disk);

    if (strncmp(name, disk, length) != 0)
        return false;
    name += length;
    if (isdigit((unsigned char)disk[length - 1]) && *name++ != 'p')
        return false;
    return *name && name[strspn(name, DIGITS)] == '\0';
}

/* With NVMe multipath, nvme0n1 repeats what went through nvme0c0n1, nvme0c1n1 and so on. */
static bool is_reached_through(const char *name, const char *path)
{
    if (!wr_text_starts_with(path, "nvme"))
        return false;
    size_t length = 4 + strspn(path + 4, DIGITS);
    return path[length] == 'c' && strncmp(name, path, length) == 0 &&
           strcmp(name + length, path + length + 1 + strspn(path + length + 1, DIGITS)) == 0;
}

static bool any_entry(const char *path, bool (*matches)(const char *name))
{
    DIR *folder = opendir(path);
    bool found = false;

    for (struct dirent *entry; folder && !found && (entry = readdir(folder));)
        found = entry->d_name[0] != '.' && (!matches || matches(entry->d_name));
    if (folder)
        closedir(folder);
    return found;
}

static bool disk_counts(const wr_traffic_sum *disks, const char *name)
{
    static const char *const not_disks[] = {"loop", "ram", "zram", "dm-", "md"};
    char path[PATH_MAX];

    for (size_t i = 0; i < WR_COUNT(not_disks); i++) {
        if (wr_text_starts_with(name, not_disks[i]))
            return false;
    }
    for (size_t i = 0; i < disks->count; i++) {
        if (is_partition_of(name, disks->devices[i].last.name) || is_reached_through(name, disks->devices[i].last.name))
            return false;
    }
    snprintf(path, sizeof path, "%s/block/%s/slaves", wr_sysfs_root(), name);
    return !any_entry(path, NULL);
}

static bool interface_has(const char *name, const char *entry)
{
    char path[PATH_MAX];

    snprintf(path, sizeof path, "%s/class/net/%s/%s", wr_sysfs_root(), name, entry);
    return access(path, F_OK) == 0;
}

static bool is_hardware(const char *name)
{
    return interface_has(name, "device");
}

/* Traffic on a bridge, bond or tunnel crosses a card too. In a container there are only such interfaces. */
static bool interface_counts(const wr_traffic_sum *interfaces, const char *name)
{
    char path[PATH_MAX];

    (void)interfaces;
    if (strcmp(name, "lo") == 0)
        return false;
    snprintf(path, sizeof path, "%s/class/net", wr_sysfs_root());
    return is_hardware(name) || !interface_has(name, ".") || !any_entry(path, is_hardware);
}

bool wr_host_read(wr_host *host, wr_traffic_sum *disks, wr_traffic_sum *interfaces, wattrun_system_reading *reading)
{
    wr_traffic device;

    host->text.failed = false;
    wr_procfs_stat(read_whole(&host->stat, false, &host->text), (double)sysconf(_SC_CLK_TCK), reading);
    wr_procfs_meminfo(read_whole(&host->meminfo, false, &host->text), reading);

    const char *cursor = read_whole(&host->diskstats, true, &host->text);
    if (*cursor) {
        while (wr_procfs_next_disk(&cursor, &device))
            wr_traffic_add(disks, &device, disk_counts);
        wr_traffic_finish(disks, &reading->disk_read_bytes, &reading->disk_write_bytes);
    }
    cursor = read_whole(&host->net_dev, true, &host->text);
    if (*cursor) {
        while (wr_procfs_next_interface(&cursor, &device))
            wr_traffic_add(interfaces, &device, interface_counts);
        wr_traffic_finish(interfaces, &reading->network_received_bytes, &reading->network_sent_bytes);
    }
    return !host->text.failed;
}

void wr_host_cpu_name(char *name, size_t size)
{
    char text[2048];

    name[0] = '\0';
    if (wr_kernel_read_text(wr_procfs_root(), "cpuinfo", text, sizeof text) != 0)
        return;
    char *line = strstr(text, "model name");
    char *colon = line ? strchr(line, ':') : NULL;
    if (colon) {
        colon[strcspn(colon, "\n")] = '\0';
        wr_text_copy(name, size, wr_text_trim(colon + 1));
    }
}

void wr_host_boot_id(char *id, size_t size)
{
    wr_kernel_read_text(wr_procfs_root(), "sys/kernel/random/boot_id", id, size);
}
