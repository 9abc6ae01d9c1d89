/*
 * What reaches the runner from a guest: its streams, its result and its console
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include "hw/host/protocol.h"
#include "tests/fuzz/fuzz.h"
#include "tools/vpmu/streams.h"

static void check_printable(const char *text, size_t size)
{
    g_autofree char *shown = printable(text, size, "\n");

    g_assert(g_utf8_validate(shown, -1, NULL));
    for (const char *p = shown; *p; p = g_utf8_next_char(p)) {
        g_assert(*p == '\n' || !g_unichar_iscntrl(g_utf8_get_char(p)));
    }
}

/* A header is mostly a sound one, and a payload may be cut short. */
static void send_messages(Bytes *in, int socket)
{
    g_autoptr(GByteArray) stream = g_byte_array_new();

    while (in->size && stream->len < 32 * KiB) {
        unsigned choice = take(in, 1);
        VPMUMessage message = { choice & 1, choice / 2 % 8, take(in, 2) };
        uint8_t payload[2 * sizeof(JobResult)];

        if (choice >= 0xf0) {
            take_bytes(in, &message, sizeof(message));
        }
        g_byte_array_append(stream, (uint8_t *)&message, sizeof(message));
        if (message.type == VPMU_MESSAGE_WRITE) {
            size_t size = MIN(message.size, sizeof(payload));
            size_t given = take(in, 1);

            memset(payload, (int)take(in, 1), size);
            take_bytes(in, payload, MIN(size, given));
            g_byte_array_append(stream, payload, size);
        }
    }
    g_assert(write(socket, stream->data, stream->len) == stream->len);
    shutdown(socket, SHUT_WR);
}

/* As guest.c does, until the emulator has gone. */
static void serve(Streams *streams, int peer)
{
    struct pollfd fds[STREAMS_POLL_FDS];
    char answers[INPUT_MAX_CHUNK];

    for (;;) {
        streams_prepare(streams, fds);
        if (fds[0].fd < 0 || streams_phase(streams) == STREAMS_FINISHED) {
            return;
        }
        fds[0].revents = POLLIN;
        if (!streams_dispatch(streams, fds, NULL) ||
            (streams_phase(streams) == STREAMS_BOOTED &&
             !streams_start(streams, NULL))) {
            return;
        }
        recv(peer, answers, sizeof(answers), MSG_DONTWAIT);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    Bytes input = { data, size };
    auto_fd typed = memfd_create("stdin", 0);
    g_autoptr(GBytes) job = g_bytes_new_static("atrue", sizeof("atrue"));
    g_autoptr(Input) lines = NULL;
    g_autoptr(Streams) streams = NULL;
    Record records[3] = { 0 };
    const JobResult *result;
    int ends[2];

    check_printable((const char *)data, size);

    g_assert(pwrite(typed, data, size, 0) == (ssize_t)size);
    g_assert(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
    lines = input_new(typed);
    streams = streams_new(ends[0], &(StreamsConfig){ .job = job,
                                                     .input = lines,
                                                     .mute = true,
                                                     .records = records });
    send_messages(&input, ends[1]);
    serve(streams, ends[1]);
    g_assert(records[STDIN_FILENO].size <= size);
    result = streams_result(streams);
    if (result) {
        check_printable(result->error, strlen(result->error));
    }
    close(ends[0]);
    close(ends[1]);
    return 0;
}
