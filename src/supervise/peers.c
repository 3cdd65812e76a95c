#include "supervise/peers.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/hash.h"
#include "base/number.h"
#include "base/text.h"
#include "process/descriptors.h"
#include "supervise/scratch.h"

/* A group's folder holds, for each task N, these followed by N: */
#define ALIVE "task-"  /* locked until it leaves */
#define WORKING "job-" /* locked until its job ends */
#define MARKS "marks-"
#define JOURNAL "journal-"

static const double ARRIVAL_SECONDS = 3, ARRIVAL_PAUSE_SECONDS = 0.005;

enum {
    INBOX_BYTES = 256 << 10,
    LARGEST_JOURNAL_BYTES = 16 << 20,
};

typedef struct peer {
    int task;
    wattrun_marker *marker; /* NULL if it does not listen */
} peer;

struct wr_peers {
    int task, expected;
    char *top, *folder;
    int top_fd, folder_fd, alive, working;
    int *claims;
    size_t claim_count, claim_capacity;
    bool is_founder, holds_sensors, others_meter_cpu;
    double joined_at;
    wr_inbox *inbox;
    peer *others;
    size_t count, capacity;
};

typedef struct path {
    char text[PATH_MAX];
} path;

static path path_of(const char *folder, const char *prefix, int task)
{
    path made;

    snprintf(made.text, sizeof made.text, "%s/%s%d", folder, prefix, task);
    return made;
}

/* Gives the descriptor that holds the lock, or -1 with errno set. */
static int lock(const char *name, int flags, int how)
{
    int fd = wr_fd_keep(open(name, flags | O_RDONLY | O_CLOEXEC | O_NOFOLLOW, 0600));

    while (fd >= 0 && flock(fd, how) != 0) {
        int failure = errno;

        if (failure != EINTR)
            wr_fd_close(&fd);
        errno = failure;
    }
    return fd;
}

/* Not by closing alone: a child may not yet have dropped its copy. */
static void unlock(int *fd)
{
    if (*fd >= 0)
        flock(*fd, LOCK_UN);
    wr_fd_close(fd);
}

static bool is_held(const char *name, int probe)
{
    int fd = lock(name, 0, probe | LOCK_NB);
    bool held = fd < 0 && errno == EWOULDBLOCK;

    unlock(&fd);
    return held;
}

/* Whoever joins or leaves any group holds this lock meanwhile. TMPDIR comes last, since tasks may each have their own.
 */
static wattrun_status lock_top(wr_peers *peers, wattrun_error *err)
{
    const char *const parents[] = {"/tmp", "/dev/shm", getenv("TMPDIR")};
    struct stat info;

    for (size_t i = 0; i < WR_COUNT(parents) && parents[i]; i++) {
        free(peers->top);
        peers->top = wr_format("%s/wattrun-tasks-%lu", parents[i], (unsigned long)geteuid());
        if (!peers->top)
            return wr_fail_memory(err);
        mkdir(peers->top, 0700);
        if (lstat(peers->top, &info) == 0 && info.st_uid == geteuid() && (info.st_mode & 077) == 0 &&
            access(peers->top, W_OK) == 0 && (peers->top_fd = lock(peers->top, O_DIRECTORY, LOCK_EX)) >= 0)
            return WATTRUN_OK;
    }
    return wr_fail(err, WATTRUN_ERROR_SYSTEM,
                   "the tasks of this host need a folder to share its sensors through, and none can be made in /tmp, "
                   "/dev/shm or TMPDIR");
}

/* A task that runs wattrun twice finds itself in the earlier group, and passes it by. */
static wattrun_status find_group(wr_peers *peers, const char *key, wattrun_error *err)
{
    wr_names names = {0};
    wattrun_status status = wr_folder_list(peers->top, &names, err);
    path folder;

    for (size_t i = 0; status == WATTRUN_OK && i < names.count && !peers->folder; i++) {
        snprintf(folder.text, sizeof folder.text, "%s/%s", peers->top, names.items[i]);
        if (!is_held(folder.text, LOCK_EX))
            wr_remove_tree(folder.text);
        else if (wr_text_starts_with(names.items[i], key) && !wr_is_file(path_of(folder.text, ALIVE, peers->task).text))
            status = (peers->folder = strdup(folder.text)) ? WATTRUN_OK : wr_fail_memory(err);
    }
    wr_names_free(&names);
    if (status != WATTRUN_OK || peers->folder)
        return status;
    peers->is_founder = true;
    peers->folder = wr_format("%s/%s-XXXXXX", peers->top, key);
    if (!peers->folder)
        return wr_fail_memory(err);
    return mkdtemp(peers->folder) ? WATTRUN_OK : wr_fail_errno(err, errno, "cannot make a folder in %s", peers->top);
}

static wattrun_status enter_group(wr_peers *peers, wattrun_error *err)
{
    if ((peers->folder_fd = lock(peers->folder, O_DIRECTORY, LOCK_SH)) < 0 ||
        (peers->working = lock(path_of(peers->folder, WORKING, peers->task).text, O_CREAT, LOCK_EX)) < 0)
        return wr_fail_errno(err, errno, "cannot take a lock in %s", peers->folder);
    WR_TRY(wr_inbox_open(path_of(peers->folder, MARKS, peers->task).text, INBOX_BYTES, &peers->inbox, err));
    /* Last, since it is by this that the others see us. */
    if ((peers->alive = lock(path_of(peers->folder, ALIVE, peers->task).text, O_CREAT, LOCK_EX)) < 0)
        return wr_fail_errno(err, errno, "cannot take a lock in %s", peers->folder);
    return WATTRUN_OK;
}

wattrun_status wr_peers_join(const char *key, int task, int expected, wr_peers **out, wattrun_error *err)
{
    wr_peers *peers = malloc(sizeof *peers);

    *out = NULL;
    if (!peers)
        return wr_fail_memory(err);
    *peers = (wr_peers){task, expected, .top_fd = -1, .folder_fd = -1, .alive = -1, .working = -1};
    wattrun_status status = lock_top(peers, err);
    if (status == WATTRUN_OK)
        status = find_group(peers, key, err);
    if (status == WATTRUN_OK)
        status = enter_group(peers, err);
    unlock(&peers->top_fd);
    peers->joined_at = wr_monotonic_seconds();
    if (status == WATTRUN_OK)
        *out = peers;
    else
        wr_peers_leave(peers);
    return status;
}

bool wr_peers_claim(wr_peers *peers, const wr_sensor *sensor, bool counted)
{
    path name;

    if (!wr_array_reserve(&peers->claims, &peers->claim_capacity, peers->claim_count + 1, sizeof *peers->claims))
        return false;
    snprintf(name.text, sizeof name.text, "%s/sensor-%016" PRIx64, peers->folder,
             wr_hash(sensor->id, strlen(sensor->id)));
    int fd = lock(name.text, O_CREAT, LOCK_EX | LOCK_NB);
    if (fd < 0) {
        peers->others_meter_cpu |=
            counted && (sensor->component == WR_COMPONENT_CPU || sensor->component == WR_COMPONENT_OTHER);
        return false;
    }
    peers->claims[peers->claim_count++] = fd;
    peers->holds_sensors |= counted;
    return true;
}

static void meet(wr_peers *peers, int task)
{
    for (size_t i = 0; i < peers->count; i++) {
        if (peers->others[i].task == task)
            return;
    }
    if (task == peers->task || !wr_array_reserve(&peers->others, &peers->capacity, peers->count + 1, sizeof(peer)))
        return;
    peer *other = &peers->others[peers->count++];
    other->task = task;
    wr_marker_open(path_of(peers->folder, MARKS, task).text, &other->marker, NULL);
}

void wr_peers_refresh(wr_peers *peers)
{
    wr_names names = {0};
    uint64_t task;

    if (!peers)
        return;
    if (peers->expected < 0 || peers->count + 1 < (size_t)peers->expected)
        wr_folder_list(peers->folder, &names, NULL);
    for (size_t i = 0; i < names.count; i++) {
        if (wr_text_starts_with(names.items[i], ALIVE) && wr_parse_u64(names.items[i] + strlen(ALIVE), &task))
            meet(peers, (int)task);
    }
    wr_names_free(&names);
    for (size_t i = 0; i < peers->count; i++) {
        peer *other = &peers->others[i];

        if (other->marker && access(path_of(peers->folder, MARKS, other->task).text, F_OK) != 0) {
            wattrun_marker_close(other->marker);
            other->marker = NULL;
        }
    }
}

void wr_peers_await_arrivals(wr_peers *peers)
{
    if (!peers)
        return;
    /* The founder listens even with no sensor, so that someone knows how long the union of each span was. */
    if (!peers->holds_sensors && !peers->is_founder) {
        wr_inbox_close(peers->inbox);
        peers->inbox = NULL;
    }
    for (wr_peers_refresh(peers); (int)peers->count + 1 < peers->expected; wr_peers_refresh(peers)) {
        if (wr_monotonic_seconds() > peers->joined_at + ARRIVAL_SECONDS)
            return;
        wr_sleep_until(wr_monotonic_seconds() + ARRIVAL_PAUSE_SECONDS);
    }
}

wr_inbox *wr_peers_inbox(const wr_peers *peers)
{
    return peers ? peers->inbox : NULL;
}

void wr_peers_pass_on(const wr_peers *peers, const wr_mark *mark)
{
    wr_mark edge = {mark->time, mark->begins, .from_peer = true, .name = mark->name};

    for (size_t i = 0; peers && i < peers->count; i++) {
        if (peers->others[i].marker)
            wr_marker_send(peers->others[i].marker, &edge);
    }
}

bool wr_peers_holds_sensors(const wr_peers *peers)
{
    return peers && peers->holds_sensors;
}

bool wr_peers_meter_cpu(const wr_peers *peers)
{
    return peers && peers->others_meter_cpu;
}

const char *wr_peers_folder(const wr_peers *peers)
{
    return peers ? peers->folder : NULL;
}

void wr_peers_end_work(wr_peers *peers)
{
    if (peers)
        unlock(&peers->working);
}

bool wr_peers_are_working(wr_peers *peers)
{
    wr_peers_refresh(peers);
    for (size_t i = 0; peers && i < peers->count; i++) {
        if (is_held(path_of(peers->folder, WORKING, peers->others[i].task).text, LOCK_SH))
            return true;
    }
    return false;
}

bool wr_peers_is_lowest(wr_peers *peers)
{
    wr_peers_refresh(peers);
    for (size_t i = 0; peers && i < peers->count; i++) {
        if (peers->others[i].task < peers->task)
            return false;
    }
    return true;
}

void wr_peers_hand_in(wr_peers *peers, const wattrun_value *journal)
{
    char *text;

    if (!peers || wattrun_value_to_json(journal, 0, &text, NULL) != WATTRUN_OK)
        return;
    wr_file_replace(path_of(peers->folder, JOURNAL, peers->task).text, text, strlen(text), 0600, NULL);
    free(text);
}

bool wr_peers_are_due(wr_peers *peers)
{
    for (size_t i = 0; peers && i < peers->count; i++) {
        int task = peers->others[i].task;

        if (!wr_is_file(path_of(peers->folder, JOURNAL, task).text) &&
            is_held(path_of(peers->folder, ALIVE, task).text, LOCK_SH))
            return true;
    }
    return false;
}

wattrun_value *wr_peers_collect(wr_peers *peers)
{
    wattrun_value *journals = wr_list();

    for (size_t i = 0; peers && i < peers->count; i++) {
        path name = path_of(peers->folder, JOURNAL, peers->others[i].task);
        wr_buffer text = {0};
        wattrun_value *journal;

        if (wr_file_read(name.text, LARGEST_JOURNAL_BYTES, &text, NULL) == WATTRUN_OK &&
            wattrun_value_from_json(text.data, text.length, &journal, NULL) == WATTRUN_OK)
            wr_list_add(journals, journal);
        wr_buffer_free(&text);
    }
    return journals;
}

void wr_peers_leave(wr_peers *peers)
{
    if (!peers)
        return;
    for (size_t i = 0; i < peers->claim_count; i++)
        unlock(&peers->claims[i]);
    for (size_t i = 0; i < peers->count; i++)
        wattrun_marker_close(peers->others[i].marker);
    wr_inbox_close(peers->inbox);
    unlock(&peers->working);
    unlock(&peers->alive);
    if (peers->folder_fd >= 0) {
        peers->top_fd = lock(peers->top, O_DIRECTORY, LOCK_EX);
        unlock(&peers->folder_fd);
        if (!is_held(peers->folder, LOCK_EX))
            wr_remove_tree(peers->folder);
        unlock(&peers->top_fd);
    }
    free(peers->claims);
    free(peers->others);
    free(peers->folder);
    free(peers->top);
    free(peers);
}
