/*
 * The runner's end of the streams in hw/host/protocol.h
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef TOOLS_VPMU_STREAMS_H
#define TOOLS_VPMU_STREAMS_H

#include <poll.h>

#include "tools/init/job.h"
#include "tools/vpmu/digest.h"
#include "tools/vpmu/input.h"

/* What went through one standard stream. */
typedef struct Record {
    uint64_t size;
    Digest *digest;    /* optional */
    GByteArray *start; /* optional: the first RECORD_MAX_START bytes */
} Record;

#define RECORD_MAX_START (64 * MiB)

typedef enum StreamsPhase {
    STREAMS_BOOTING,
    STREAMS_BOOTED, /* the guest waits for streams_start() */
    STREAMS_RUNNING,
    STREAMS_FINISHED, /* the guest waits to be ended */
} StreamsPhase;

typedef struct StreamsConfig {
    GBytes *job;
    Input *input;
    bool terminal;
    bool mute;       /* record the output, but do not show it */
    Record *records; /* indexed by standard descriptor */
} StreamsConfig;

typedef struct Streams Streams;

/* @socket stays the caller's. */
Streams *streams_new(int socket, const StreamsConfig *config);
void streams_free(Streams *streams);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Streams, streams_free)

#define STREAMS_POLL_FDS 3
void streams_prepare(Streams *streams, struct pollfd fds[STREAMS_POLL_FDS]);
/* Blocks while the reader of our output does, until the timeout. */
bool streams_dispatch(Streams *streams,
                      const struct pollfd fds[STREAMS_POLL_FDS],
                      GError **error);

StreamsPhase streams_phase(const Streams *streams);
/* Whether the guest has asked for input that has not come. */
bool streams_await_stdin(const Streams *streams);
bool streams_start(Streams *streams, GError **error);
/* NULL unless the guest has sent exactly one well-formed result. */
const JobResult *streams_result(const Streams *streams);

#endif
