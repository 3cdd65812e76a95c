#include "base/file.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"

static wattrun_status read_to_end(int fd, const char *path, size_t limit, wr_buffer *out, wattrun_error *err)
{
    size_t start = out->length;
    struct stat info;
    size_t expected = fstat(fd, &info) == 0 && S_ISREG(info.st_mode) ? (size_t)info.st_size : 0;

    while (expected <= limit && out->length - start <= limit) {
        size_t so_far = out->length - start;

        if (!wr_buffer_reserve(out, expected > so_far ? expected - so_far + 1 : expected > 0 ? 1 : 4096))
            return wr_fail_memory(err);
        ssize_t count = read(fd, out->data + out->length, out->capacity - out->length - 1);
        if (count == 0)
            return WATTRUN_OK;
        if (count < 0 && errno != EINTR)
            return wr_fail_errno(err, errno, "cannot read %s", path);
        out->length += count > 0 ? (size_t)count : 0;
        out->data[out->length] = '\0';
    }
    return wr_fail(err, WATTRUN_ERROR_LIMIT, "%s is larger than the limit of %zu bytes", path, limit);
}

wattrun_status wr_file_read(const char *path, size_t limit, wr_buffer *out, wattrun_error *err)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);

    if (fd < 0)
        return wr_fail_errno(err, errno, "cannot read %s", path);
    wattrun_status status = read_to_end(fd, path, limit, out, err);
    close(fd);
    return status;
}

int wr_write_all(int fd, const void *bytes, size_t length)
{
    for (size_t done = 0; done < length;) {
        ssize_t count = write(fd, (const char *)bytes + done, length - done);

        if (count < 0 && errno != EINTR)
            return errno;
        done += count > 0 ? (size_t)count : 0;
    }
    return 0;
}

static int write_and_close(int fd, const void *bytes, size_t length)
{
    if (fd < 0)
        return errno;
    int failure = wr_write_all(fd, bytes, length);
    if (close(fd) != 0 && !failure)
        failure = errno;
    return failure;
}

static int replace_by_rename(const char *path, const void *bytes, size_t length, mode_t mode)
{
    char temporary[PATH_MAX];
    const char *slash = strrchr(path, '/');
    int folder_length = slash ? (int)(slash - path + 1) : 0;
    int fd;

    /* Not mkstemp(), which ignores the umask. Hosts that share a folder can share a pid, hence the clock. */
    do {
        if (snprintf(temporary, sizeof temporary, "%.*s.wattrun-%ld-%llx.tmp", folder_length, path, (long)getpid(),
                     (unsigned long long)(wr_monotonic_seconds() * 1e9)) >= (int)sizeof temporary)
            return ENAMETOOLONG;
        fd = open(temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    } while (fd < 0 && errno == EEXIST);
    int failure = write_and_close(fd, bytes, length);
    if (!failure && rename(temporary, path) != 0)
        failure = errno;
    if (failure && fd >= 0)
        unlink(temporary);
    return failure;
}

/* /dev/stdout and its like name a descriptor, and replacing the file behind it would lose what it already holds. */
static bool names_a_descriptor(const char *path)
{
    return strncmp(path, "/dev/std", 8) == 0 || strncmp(path, "/dev/fd/", 8) == 0 ||
           strncmp(path, "/proc/self/fd/", 14) == 0;
}

wattrun_status wr_file_replace(const char *path, const void *bytes, size_t length, mode_t mode, wattrun_error *err)
{
    char target[PATH_MAX];
    struct stat info;
    int failure;

    if (stat(path, &info) != 0)
        failure = replace_by_rename(path, bytes, length, mode);
    else if (!S_ISREG(info.st_mode) || names_a_descriptor(path))
        failure = write_and_close(open(path, O_WRONLY | O_APPEND | O_CLOEXEC), bytes, length);
    else
        failure = replace_by_rename(realpath(path, target) ? target : path, bytes, length, mode & info.st_mode);
    return failure ? wr_fail_errno(err, failure, "cannot write %s", path) : WATTRUN_OK;
}

bool wr_is_folder(const char *path)
{
    struct stat info;

    return stat(path, &info) == 0 && S_ISDIR(info.st_mode);
}

bool wr_is_file(const char *path)
{
    struct stat info;

    return stat(path, &info) == 0 && S_ISREG(info.st_mode);
}

wattrun_status wr_make_folders(const char *path, wattrun_error *err)
{
    char partial[PATH_MAX];
    size_t length = strlen(path);

    if (length == 0 || length >= sizeof partial)
        return wr_fail_errno(err, length ? ENAMETOOLONG : ENOENT, "cannot create the folder '%s'", path);
    if (wr_is_folder(path))
        return WATTRUN_OK;
    for (size_t end = 1; end <= length; end++) {
        if (path[end] != '/' && end < length)
            continue;
        memcpy(partial, path, end);
        partial[end] = '\0';
        int failure = mkdir(partial, 0777) == 0 ? 0 : errno;
        if (failure && !wr_is_folder(partial))
            return wr_fail_errno(err, failure, "cannot create the folder %s", partial);
    }
    return WATTRUN_OK;
}

wattrun_status wr_names_add(wr_names *names, const char *name, wattrun_error *err)
{
    if (!wr_array_reserve(&names->items, &names->capacity, names->count + 2, sizeof *names->items))
        return wr_fail_memory(err);
    names->items[names->count] = strdup(name);
    if (!names->items[names->count])
        return wr_fail_memory(err);
    names->items[++names->count] = NULL;
    return WATTRUN_OK;
}

void wr_names_free(wr_names *names)
{
    for (size_t i = 0; i < names->count; i++)
        free(names->items[i]);
    free(names->items);
    *names = (wr_names){0};
}

static int compare_names(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

wattrun_status wr_folder_list(const char *path, wr_names *names, wattrun_error *err)
{
    wattrun_status status = WATTRUN_OK;
    size_t first = names->count;
    DIR *folder = opendir(path);

    if (!folder)
        return wr_fail_errno(err, errno, "cannot list %s", path);
    for (struct dirent *entry; status == WATTRUN_OK && (entry = readdir(folder));) {
        if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
            status = wr_names_add(names, entry->d_name, err);
    }
    closedir(folder);
    if (names->count > first)
        qsort(names->items + first, names->count - first, sizeof *names->items, compare_names);
    return status;
}
