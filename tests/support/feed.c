#include "support/feed.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "sources/sysfs.h"
#include "support/testing.h"

static const double MEAN_SECONDS = 0.05;

void feed_open(feed *file, const char *folder, const char *name, double now)
{
    if (file->kind != FEED_TABLE_ENERGY)
        write_file(folder, name, "0\n");
    file->fd = open(wr_path_of("%s/%s", folder, name).text, O_WRONLY | O_CLOEXEC);
    check_that(file->fd >= 0, "cannot open %s/%s", folder, name);
    if (file->kind != FEED_TABLE_ENERGY)
        feed_write(file, now);
}

void feed_write(const feed *file, double now)
{
    double joules = sim_load_joules(file->load, now);
    double watts = (joules - sim_load_joules(file->load, now - MEAN_SECONDS)) / MEAN_SECONDS;
    uint64_t number = (uint64_t)llround((file->kind == FEED_POWER ? watts : joules) * file->scale + file->shift);
    char text[32];

    if (file->stopped)
        return;
    number = file->range ? number % file->range : number;
    if (file->kind == FEED_TABLE_ENERGY) {
        assert_int_equal(pwrite(file->fd, &number, sizeof number, (off_t)file->table_offset), sizeof number);
    } else {
        int length = snprintf(text, sizeof text, "%018llu\n", (unsigned long long)number);

        assert_int_equal(pwrite(file->fd, text, (size_t)length, 0), length);
    }
}

void feed_close(const feed *file)
{
    close(file->fd);
}
