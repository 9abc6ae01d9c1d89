/*
 * The streams between a guest and the program that runs it
 *
 * The guest sees each stream as a file on the virtio-fs tag VPMU_TAG_STREAMS.
 * The device forwards every read and write of such a file over one socket, so
 * writes to different streams keep their order.  What a stream is connected
 * to, and how its input is cut into chunks, is up to the socket's other end.
 *
 * This header is shared by QEMU, the runner and the guest's PID 1, which are
 * always built together: the protocol is not a stable interface.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef HW_HOST_PROTOCOL_H
#define HW_HOST_PROTOCOL_H

#include <stdbool.h>
#include <stdint.h>

#define VPMU_TAG_STREAMS "vpmu-streams"
#define VPMU_TAG_ROOT    "vpmu-root"

/* What the guest's clock shows when it is switched on: 2035-01-01 00:00 UTC. */
#define VPMU_GUEST_EPOCH 2051222400

typedef enum VPMUStream {
    VPMU_STREAM_JOB,
    VPMU_STREAM_STATUS,
    VPMU_STREAM_STDIN,
    VPMU_STREAM_STDOUT,
    VPMU_STREAM_STDERR,
    VPMU_STREAM_KEYBOARD,
    VPMU_STREAM_WINSIZE,
    VPMU_STREAM_COUNT
} VPMUStream;

/*
 * X(enumerator, file name, live).  While a read of a live stream waits for
 * its answer the guest keeps running; any other wait stops a lockstep guest.
 */
#define VPMU_STREAMS(X)                       \
    X(VPMU_STREAM_JOB, "job", false)          \
    X(VPMU_STREAM_STATUS, "status", false)    \
    X(VPMU_STREAM_STDIN, "stdin", false)      \
    X(VPMU_STREAM_STDOUT, "stdout", false)    \
    X(VPMU_STREAM_STDERR, "stderr", false)    \
    X(VPMU_STREAM_KEYBOARD, "keyboard", true) \
    X(VPMU_STREAM_WINSIZE, "winsize", true)

/* Whether the guest writes @stream, rather than reads it. */
static inline bool vpmu_stream_is_output(VPMUStream stream)
{
    return stream == VPMU_STREAM_STATUS || stream == VPMU_STREAM_STDOUT ||
           stream == VPMU_STREAM_STDERR;
}

typedef enum VPMUMessageType {
    /* From QEMU: the guest wrote the @size bytes that follow. */
    VPMU_MESSAGE_WRITE,
    /*
     * From QEMU: the guest wants up to @size bytes; nothing follows.  A
     * stream has at most one unanswered read.
     */
    VPMU_MESSAGE_READ,
    /* To QEMU: the @size bytes that follow answer a read; none is its EOF. */
    VPMU_MESSAGE_DATA,
} VPMUMessageType;

#define VPMU_MESSAGE_MAX_SIZE (1 << 20)

/* In the byte order of the host, which both ends share. */
typedef struct VPMUMessage {
    uint16_t type;
    uint16_t stream;
    uint32_t size;
} VPMUMessage;

#endif
