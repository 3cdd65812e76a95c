#include "process/output.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <termios.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "process/descriptors.h"
#include "process/signals.h"

enum {
    CHUNK_BYTES = 65536,
    TAIL_BYTES = 65536,
    NUDGE_PAUSE_MS = 10,
    LAST_CHUNKS = 512, /* more than a pipe or terminal holds, in case a writer has outlived the job */
};

typedef struct channel {
    int ours, theirs;
    wr_buffer tail;
} channel;

/* One of our own streams, and each child's channel to it. */
typedef struct relay {
    wr_output *output;
    int destination; /* -1 for none */
    bool is_terminal, running;
    channel *channels;
    struct pollfd *watched;
    pthread_t thread;
} relay;

struct wr_output {
    size_t children, relay_count;
    relay relays[2];
    int *logs;
    int stop[2], done[2]; /* `done` gets a byte from each thread that ends */
    size_t copying;
    atomic_bool is_cut_off;
    _Atomic double last_seen;
    atomic_int writing, log_failure;
};

static void copy_size(int from, int to)
{
    struct winsize size;

    if (ioctl(from, TIOCGWINSZ, &size) == 0)
        ioctl(to, TIOCSWINSZ, &size);
}

static bool open_terminal(channel *line, int model)
{
    struct termios modes;
    char name[128];

    line->ours = wr_fd_keep(posix_openpt(O_RDWR | O_NOCTTY));
    if (line->ours >= 0 && grantpt(line->ours) == 0 && unlockpt(line->ours) == 0 &&
        ptsname_r(line->ours, name, sizeof name) == 0)
        line->theirs = wr_fd_keep(open(name, O_RDWR | O_NOCTTY));
    if (line->theirs < 0) {
        wr_fd_close(&line->ours);
        return false;
    }
    /* The real terminal turns newlines into line ends. */
    if (tcgetattr(model, &modes) == 0) {
        modes.c_oflag &= ~(tcflag_t)OPOST;
        tcsetattr(line->theirs, TCSANOW, &modes);
    }
    copy_size(model, line->theirs);
    return true;
}

static int open_channel(const relay *self, channel *line)
{
    if (!self->is_terminal || !open_terminal(line, self->destination)) {
        int ends[2];
        int failure = wr_pipe(ends);

        if (failure)
            return failure;
        line->ours = ends[0];
        line->theirs = ends[1];
    }
    wr_fd_set_nonblocking(line->ours);
    return 0;
}

static int open_relay(wr_output *output, relay *self, int destination)
{
    int failure = 0;

    *self = (relay){output, destination, destination >= 0 && isatty(destination)};
    self->watched = calloc(output->children + 1, sizeof *self->watched);
    self->channels = self->watched ? calloc(output->children, sizeof *self->channels) : NULL;
    if (!self->channels)
        return ENOMEM;
    for (size_t i = 0; i < output->children; i++) {
        self->channels[i] = (channel){.ours = -1, .theirs = -1};
        failure = failure ? failure : open_channel(self, &self->channels[i]);
    }
    return failure;
}

static void note_log_failure(wr_output *output, int failure)
{
    int none = 0;

    atomic_compare_exchange_strong(&output->log_failure, &none, failure);
}

static int open_logs(wr_output *output, const char *const *paths)
{
    output->logs = calloc(output->children, sizeof *output->logs);
    if (!output->logs)
        return ENOMEM;
    for (size_t i = 0; i < output->children; i++) {
        output->logs[i] = paths ? wr_fd_keep(open(paths[i], O_WRONLY | O_CREAT | O_APPEND, 0666)) : -1;
        if (paths && output->logs[i] < 0)
            note_log_failure(output, errno);
    }
    return 0;
}

/* One channel then keeps the two streams in their order. */
static bool streams_go_to_one_place(void)
{
    struct stat out, errors;

    return fstat(STDOUT_FILENO, &out) == 0 && fstat(STDERR_FILENO, &errors) == 0 && out.st_dev == errors.st_dev &&
           out.st_ino == errors.st_ino;
}

wattrun_status wr_output_open(size_t children, bool passes_on, const char *const *log_paths, wr_output **out,
                              wattrun_error *err)
{
    wr_output *output = calloc(1, sizeof *output);

    *out = NULL;
    if (!output)
        return wr_fail_memory(err);
    output->children = children;
    output->relay_count = passes_on && streams_go_to_one_place() ? 1 : 2;
    output->done[0] = output->done[1] = -1;
    int failure = wr_pipe(output->stop);
    failure = failure ? failure : wr_pipe(output->done);
    for (size_t i = 0; !failure && i < output->relay_count; i++)
        failure = open_relay(output, &output->relays[i], passes_on ? STDOUT_FILENO + (int)i : -1);
    failure = failure ? failure : open_logs(output, log_paths);
    if (failure) {
        wr_output_close(output);
        return wr_fail_errno(err, failure, "cannot take in the job's output");
    }
    *out = output;
    return WATTRUN_OK;
}

static const channel *channel_of(const wr_output *output, size_t child, int stream)
{
    return &output->relays[stream == STDERR_FILENO ? output->relay_count - 1 : 0].channels[child];
}

int wr_output_child_end(const wr_output *output, size_t child, int stream)
{
    return channel_of(output, child, stream)->theirs;
}

static void keep_tail(wr_buffer *tail, const char *bytes, size_t length)
{
    if (tail->length > 2 * TAIL_BYTES) {
        memmove(tail->data, tail->data + tail->length - TAIL_BYTES, TAIL_BYTES);
        wr_buffer_truncate(tail, TAIL_BYTES);
    }
    wr_buffer_add(tail, bytes, length);
}

/* Whoever shares the stream may have made it non-blocking. */
static int write_patiently(const relay *self, const char *bytes, size_t length)
{
    int fd = self->destination;

    while (length > 0 && !atomic_load(&self->output->is_cut_off)) {
        ssize_t count = write(fd, bytes, length);

        if (count >= 0) {
            bytes += count;
            length -= (size_t)count;
        } else if (errno == EAGAIN) {
            poll(&(struct pollfd){fd, POLLOUT, 0}, 1, -1);
        } else if (errno != EINTR) {
            return errno;
        }
    }
    return 0;
}

/* False if there was nothing to copy. */
static bool copy_chunk(relay *self, size_t child)
{
    wr_output *output = self->output;
    channel *line = &self->channels[child];
    char bytes[CHUNK_BYTES];
    ssize_t count = self->watched[child].fd < 0 ? 0 : read(line->ours, bytes, sizeof bytes);

    if (count <= 0) {
        if (count == 0 || (errno != EAGAIN && errno != EINTR))
            self->watched[child].fd = -1;
        return false;
    }
    atomic_fetch_add(&output->writing, 1);
    keep_tail(&line->tail, bytes, (size_t)count);
    if (output->logs[child] >= 0)
        note_log_failure(output, wr_write_all(output->logs[child], bytes, (size_t)count));
    /* When our reader has gone, so has the child's: it gets the SIGPIPE that it would have had. */
    if (self->destination >= 0 && write_patiently(self, bytes, (size_t)count) == EPIPE && !self->is_terminal) {
        wr_fd_close(&line->ours);
        self->watched[child].fd = -1;
    }
    atomic_store(&output->last_seen, wr_monotonic_seconds());
    atomic_fetch_sub(&output->writing, 1);
    return true;
}

static void *run_relay(void *argument)
{
    relay *self = argument;
    size_t children = self->output->children;

    wr_signals_allow_nudges();
    for (size_t i = 0; i <= children; i++)
        self->watched[i] = (struct pollfd){i < children ? self->channels[i].ours : self->output->stop[0], POLLIN, 0};
    while (!self->watched[children].revents) {
        poll(self->watched, (nfds_t)children + 1, -1);
        for (size_t i = 0; i < children; i++) {
            if (self->watched[i].revents)
                copy_chunk(self, i);
        }
    }
    for (size_t i = 0; i < children; i++) {
        for (int chunks = 0; chunks < LAST_CHUNKS && copy_chunk(self, i); chunks++)
            continue;
    }
    wr_write_all(self->output->done[1], "", 1);
    return NULL;
}

int wr_output_start(wr_output *output)
{
    for (relay *self = output->relays; self < output->relays + output->relay_count; self++) {
        for (size_t i = 0; i < output->children; i++)
            wr_fd_close(&self->channels[i].theirs);
        int failure = wr_thread_start(&self->thread, run_relay, self);
        if (failure)
            return failure;
        self->running = true;
        output->copying++;
    }
    return 0;
}

void wr_output_follow_resize(wr_output *output)
{
    for (const relay *self = output->relays; self < output->relays + output->relay_count; self++) {
        for (size_t i = 0; self->is_terminal && i < output->children; i++)
            copy_size(self->destination, self->channels[i].ours);
    }
}

double wr_output_last_seen(const wr_output *output)
{
    return atomic_load(&output->writing) ? wr_monotonic_seconds() : atomic_load(&output->last_seen);
}

int wr_output_log_failure(const wr_output *output)
{
    return atomic_load(&output->log_failure);
}

bool wr_output_drain(wr_output *output, int wake_fd, int milliseconds)
{
    struct pollfd watched[] = {{output->done[0], POLLIN, 0}, {wake_fd, POLLIN, 0}};
    char byte;

    if (output->stop[1] >= 0)
        wr_write_all(output->stop[1], "", 1);
    wr_fd_close(&output->stop[1]);
    while (output->copying > 0 && poll(watched, WR_COUNT(watched), milliseconds) > 0 && watched[0].revents)
        output->copying -= read(output->done[0], &byte, 1) == 1;
    return output->copying == 0;
}

void wr_output_cut_off(wr_output *output)
{
    atomic_store(&output->is_cut_off, true);
    /* Again and again, since a nudge may come just before the write that it was meant for. */
    while (!wr_output_drain(output, -1, NUDGE_PAUSE_MS)) {
        for (size_t i = 0; i < output->relay_count; i++) {
            if (output->relays[i].running)
                wr_signals_nudge(output->relays[i].thread);
        }
    }
}

void wr_output_finish(wr_output *output)
{
    wr_output_drain(output, -1, 0);
    for (relay *self = output->relays; self < output->relays + output->relay_count; self++) {
        if (self->running)
            pthread_join(self->thread, NULL);
        self->running = false;
    }
}

static bool is_blank(char c)
{
    return c == ' ' || c == '\t' || c == '\r' || c == '\n' || c == '\0';
}

static void add_without_colors(const char *at, const char *end, wr_buffer *lines)
{
    for (; at < end; at++) {
        if (at[0] != '\033' || at + 1 == end || at[1] != '[') {
            wr_buffer_add_char(lines, (char)(is_blank(*at) ? ' ' : *at));
            continue;
        }
        for (at++; at + 1 < end && *++at < '@';)
            continue;
    }
}

static void add_lines_before(const char *text, size_t end, size_t count, wr_buffer *lines)
{
    while (end > 0 && is_blank(text[end - 1]))
        end--;
    if (end == 0 || count == 0)
        return;
    size_t start = end, length_before = lines->length;
    while (start > 0 && text[start - 1] != '\n' && text[start - 1] != '\r')
        start--;
    /* A progress bar has drawn over whatever comes before a carriage return. */
    size_t line_start = start;
    while (line_start > 0 && text[line_start - 1] != '\n')
        line_start--;
    add_lines_before(text, line_start, count - 1, lines);
    if (lines->length > length_before)
        wr_buffer_add_char(lines, '\n');
    add_without_colors(text + start, text + end, lines);
}

void wr_output_last_lines(const wr_output *output, size_t child, int stream, size_t count, wr_buffer *lines)
{
    const wr_buffer *tail = &channel_of(output, child, stream)->tail;

    add_lines_before(tail->data, tail->length, count, lines);
    lines->failed |= tail->failed;
}

void wr_output_close(wr_output *output)
{
    if (!output)
        return;
    wr_output_finish(output);
    for (relay *self = output->relays; self < output->relays + output->relay_count; self++) {
        for (size_t i = 0; self->channels && i < output->children; i++) {
            wr_fd_close(&self->channels[i].ours);
            wr_fd_close(&self->channels[i].theirs);
            wr_buffer_free(&self->channels[i].tail);
        }
        free(self->channels);
        free(self->watched);
    }
    for (size_t i = 0; output->logs && i < output->children; i++)
        wr_fd_close(&output->logs[i]);
    wr_fd_close(&output->stop[0]);
    wr_fd_close(&output->done[0]);
    wr_fd_close(&output->done[1]);
    free(output->logs);
    free(output);
}
