/*
 * Standard input, cut into chunks by its content alone
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include <errno.h>
#include <poll.h>
#include <unistd.h>

#include "tools/vpmu/input.h"

struct Input {
    int fd;
    bool terminal;
    bool ended; /* a terminal may have more after its EOF, but not for us */
    bool keeping;
    GByteArray *kept;
    uint64_t position; /* of the end of the chunk */
    uint64_t lines;    /* that have ended a chunk */
    size_t length;
    uint8_t chunk[INPUT_MAX_CHUNK];
};

Input *input_new(int fd)
{
    Input *input = g_new0(Input, 1);

    input->fd = fd;
    input->terminal = isatty(fd);
    input->kept = g_byte_array_new();
    return input;
}

void input_free(Input *input)
{
    g_byte_array_unref(input->kept);
    g_free(input);
}

void input_keep(Input *input)
{
    input->keeping = true;
}

void input_rewind(Input *input)
{
    input->keeping = false;
    input->position = input->lines = input->length = 0;
}

/* Like a read() that does not block. */
static ssize_t fetch(Input *input, uint8_t *data, size_t size)
{
    struct pollfd readable = { .fd = input->fd, .events = POLLIN };
    ssize_t got;

    if (input->position < input->kept->len) {
        size = MIN(size, input->kept->len - input->position);
        memcpy(data, input->kept->data + input->position, size);
        return (ssize_t)size;
    }
    if (input->ended) {
        return 0;
    }
    if (poll(&readable, 1, 0) <= 0) {
        errno = EAGAIN;
        return -1;
    }
    got = read(input->fd, data, size);
    if (got == 0 || (got < 0 && errno == EBADF)) {
        input->ended = true; /* nohup leaves a stdin that cannot be read */
        return 0;
    }
    if (got > 0 && input->keeping) {
        g_byte_array_append(input->kept, data, got);
    }
    return got;
}

bool input_next(Input *input, size_t size, GBytes **chunk, GError **error)
{
    bool linewise = input->terminal ||
                    (input->lines < INPUT_LINEWISE_LINES &&
                     input->position - input->length < INPUT_LINEWISE_SIZE);

    *chunk = NULL;
    size = MIN(size, INPUT_MAX_CHUNK);
    while (input->length < size) {
        uint8_t *end = input->chunk + input->length;
        ssize_t got = fetch(input, end, linewise ? 1 : size - input->length);

        if (got < 0) {
            return errno == EAGAIN || errno == EINTR ||
                   fail_errno(error, "cannot read standard input");
        }
        input->length += got;
        input->position += got;
        if (got == 0) {
            break;
        }
        if (linewise && *end == '\n') {
            input->lines++;
            break;
        }
    }
    if (input->kept->len > INPUT_MAX_REPLAY) {
        return fail(error, "--verify replays at most 1 GiB of standard input");
    }
    *chunk = g_bytes_new(input->chunk, input->length);
    input->length = 0;
    return true;
}
