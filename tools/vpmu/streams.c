/*
 * The runner's end of the streams in hw/host/protocol.h
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include <errno.h>
#include <sys/ioctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <unistd.h>

#include "hw/host/protocol.h"
#include "tools/vpmu/signals.h"
#include "tools/vpmu/streams.h"
#include "tools/vpmu/terminal.h"

#define MAX_TYPE_AHEAD (64 * KiB)

enum {
    POLL_SOCKET,
    POLL_STDIN,
    POLL_RESIZE,
};

struct Streams {
    StreamsConfig config;
    StreamsPhase phase;
    int socket; /* -1 once QEMU has closed it */
    uint8_t *payload;
    /* The size of each stream's unanswered read, or 0. */
    size_t wanted[VPMU_STREAM_COUNT];

    size_t job_offset;
    bool job_ended;
    GByteArray *result;

    int resize_fd;
    bool resized;
    GByteArray *keys;
    bool keyboard_open;
};

Streams *streams_new(int socket, const StreamsConfig *config)
{
    Streams *s = g_new(Streams, 1);

    *s = (Streams){
        .config = *config,
        .socket = socket,
        .payload = g_malloc(VPMU_MESSAGE_MAX_SIZE),
        .result = g_byte_array_new(),
        .resize_fd = -1,
        .keys = g_byte_array_new(),
    };
    return s;
}

void streams_free(Streams *s)
{
    terminal_restore();
    close_fd(&s->resize_fd);
    g_byte_array_unref(s->keys);
    g_byte_array_unref(s->result);
    g_free(s->payload);
    g_free(s);
}

static void append_up_to(GByteArray *array, size_t limit, const void *data,
                         size_t size)
{
    g_byte_array_append(array, data, MIN(size, limit - array->len));
}

static void record(Record *r, const void *data, size_t size)
{
    r->size += size;
    if (r->digest) {
        sha256_update(r->digest, size, data);
    }
    if (r->start) {
        append_up_to(r->start, RECORD_MAX_START, data, size);
    }
}

/*
 * Answer @stream's read with as much of @data as it takes, and say how much.
 * If QEMU is gone, its monitor tells us so, and why.
 */
static size_t answer(Streams *s, VPMUStream stream, const void *data,
                     size_t size)
{
    VPMUMessage header = { VPMU_MESSAGE_DATA, stream,
                           MIN(size, s->wanted[stream]) };
    struct iovec parts[] = { { &header, sizeof(header) },
                             { (void *)data, header.size } };
    struct msghdr message = { .msg_iov = parts,
                              .msg_iovlen = G_N_ELEMENTS(parts) };

    s->wanted[stream] = 0;
    sendmsg(s->socket, &message, MSG_NOSIGNAL);
    return header.size;
}

static void serve_job(Streams *s)
{
    size_t size;
    const char *job = g_bytes_get_data(s->config.job, &size);

    if (s->phase <= STREAMS_BOOTED) {
        s->phase = STREAMS_BOOTED;
    } else if (s->job_ended) {
        s->phase = STREAMS_FINISHED;
    } else {
        s->job_ended = s->job_offset == size;
        s->job_offset += answer(s, VPMU_STREAM_JOB, job + s->job_offset,
                                size - s->job_offset);
    }
}

static bool serve_stdin(Streams *s, GError **error)
{
    g_autoptr(GBytes) chunk = NULL;

    if (s->config.terminal) {
        answer(s, VPMU_STREAM_STDIN, NULL, 0);
        return true;
    }
    if (!input_next(s->config.input, s->wanted[VPMU_STREAM_STDIN], &chunk,
                    error)) {
        return false;
    }
    if (chunk) {
        size_t size;
        const void *data = g_bytes_get_data(chunk, &size);

        record(&s->config.records[STDIN_FILENO], data, size);
        answer(s, VPMU_STREAM_STDIN, data, size);
    }
    return true;
}

static void serve_terminal(Streams *s)
{
    if (s->wanted[VPMU_STREAM_KEYBOARD] && s->keys->len) {
        size_t size =
            answer(s, VPMU_STREAM_KEYBOARD, s->keys->data, s->keys->len);

        record(&s->config.records[STDIN_FILENO], s->keys->data, size);
        g_byte_array_remove_range(s->keys, 0, size);
    }
    if (s->wanted[VPMU_STREAM_WINSIZE] && s->resized) {
        struct winsize size = { 0 };

        ioctl(STDIN_FILENO, TIOCGWINSZ, &size);
        answer(s, VPMU_STREAM_WINSIZE, &size, sizeof(size));
        s->resized = false;
    }
}

static bool serve_reads(Streams *s, GError **error)
{
    if (s->wanted[VPMU_STREAM_JOB]) {
        serve_job(s);
    }
    serve_terminal(s);
    return !s->wanted[VPMU_STREAM_STDIN] || serve_stdin(s, error);
}

static bool show(Streams *s, int fd, size_t size, GError **error)
{
    record(&s->config.records[fd], s->payload, size);
    return s->config.mute || write_fully(fd, s->payload, size) || timed_out() ||
           fail_errno(error, "cannot write standard %s",
                      fd == STDOUT_FILENO ? "output" : "error");
}

/* Fails if QEMU is gone or the time is up; the caller notices both anyway. */
static bool receive(Streams *s, void *data, size_t size)
{
    if (size && recv(s->socket, data, size, MSG_WAITALL) != (ssize_t)size) {
        s->socket = -1;
    }
    return s->socket >= 0;
}

static bool receive_message(Streams *s, GError **error)
{
    VPMUMessage message;

    if (!receive(s, &message, sizeof(message))) {
        return true;
    }
    if (message.type > VPMU_MESSAGE_READ ||
        message.stream >= VPMU_STREAM_COUNT ||
        message.size > VPMU_MESSAGE_MAX_SIZE) {
        return fail(error, "the emulator sent a malformed message");
    }
    if (message.type == VPMU_MESSAGE_READ) {
        /* The socket always has room for answers of this size. */
        s->wanted[message.stream] = MIN(message.size, INPUT_MAX_CHUNK);
        return true;
    }
    if (!receive(s, s->payload, message.size)) {
        return true;
    }
    switch (message.stream) {
    case VPMU_STREAM_STDOUT:
        return show(s, STDOUT_FILENO, message.size, error);
    case VPMU_STREAM_STDERR:
        return show(s, STDERR_FILENO, message.size, error);
    case VPMU_STREAM_STATUS:
        append_up_to(s->result, sizeof(JobResult) + 1, s->payload,
                     message.size);
        return true;
    default:
        return true;
    }
}

void streams_prepare(Streams *s, struct pollfd fds[STREAMS_POLL_FDS])
{
    bool reading = s->config.terminal ?
                       s->keyboard_open && s->keys->len < MAX_TYPE_AHEAD :
                       s->wanted[VPMU_STREAM_STDIN] != 0;

    fds[POLL_SOCKET] = (struct pollfd){ s->socket, POLLIN, 0 };
    fds[POLL_STDIN] = (struct pollfd){ reading ? STDIN_FILENO : -1, POLLIN, 0 };
    fds[POLL_RESIZE] = (struct pollfd){ s->resize_fd, POLLIN, 0 };
}

bool streams_dispatch(Streams *s, const struct pollfd fds[STREAMS_POLL_FDS],
                      GError **error)
{
    struct signalfd_siginfo info;

    if (fds[POLL_STDIN].revents && s->config.terminal) {
        s->keyboard_open = terminal_read_keys(s->keys);
        if (!s->keyboard_open) {
            return fail(error, "the terminal has hung up");
        }
    }
    if (fds[POLL_RESIZE].revents &&
        read(s->resize_fd, &info, sizeof(info)) > 0) {
        s->resized = true;
    }
    if (fds[POLL_SOCKET].revents && !receive_message(s, error)) {
        return false;
    }
    return serve_reads(s, error);
}

StreamsPhase streams_phase(const Streams *s)
{
    return s->phase;
}

bool streams_await_stdin(const Streams *s)
{
    return s->wanted[VPMU_STREAM_STDIN];
}

bool streams_start(Streams *s, GError **error)
{
    if (s->config.terminal) {
        s->resize_fd = terminal_take(error);
        if (s->resize_fd < 0) {
            return false;
        }
        s->resized = s->keyboard_open = true;
    }
    s->phase = STREAMS_RUNNING;
    return serve_reads(s, error);
}

const JobResult *streams_result(const Streams *s)
{
    const JobResult *result = (const JobResult *)s->result->data;

    return s->result->len == sizeof(*result) &&
                   memchr(result->error, '\0', sizeof(result->error)) ?
               result :
               NULL;
}
