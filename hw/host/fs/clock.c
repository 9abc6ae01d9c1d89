/*
 * File times: the guest's inside, and the host's outside
 *
 * FUSE leaves it to the server to stamp a change.  A stamp must never be ahead
 * of the guest's clock, or make complains of clock skew.  That clock is set
 * from an RTC, to within a second; we learn the rest whenever the guest sets a
 * file's time to "now", since such a request says what it takes now to be.
 *
 * A guest also copies stamps from file to file.  They must keep their order on
 * the host and must not lie in its future, so one monotonic function converts
 * them all: the host's time when the guest's clock showed the stamp.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "hw/host/fs/clock.h"
#include "hw/host/protocol.h"

#define SECOND INT64_C(1000000000)

/* A time that is closer than this to the guest's present derives from it. */
#define NEAR_SECONDS (366 * 24 * 60 * 60)

/* Leaves room for any uptime in 63 bits of nanoseconds. */
#define MAX_SECONDS (INT64_C(1) << 32)

#define MAX_HISTORY (1 << 18)

typedef struct Moment {
    int64_t guest;
    int64_t host;
} Moment;

static int64_t to_ns(struct timespec time)
{
    return time.tv_sec * SECOND + time.tv_nsec;
}

static struct timespec from_ns(int64_t ns)
{
    return (struct timespec){ ns / SECOND, ns % SECOND };
}

void fs_clock_init(FsClock *clock)
{
    *clock = (FsClock){
        .boot_time = (VPMU_GUEST_EPOCH - 1) * SECOND,
        .history = g_array_new(false, false, sizeof(Moment)),
    };
}

void fs_clock_destroy(FsClock *clock)
{
    g_array_unref(clock->history);
}

void fs_clock_learn(FsClock *clock, struct timespec time)
{
    if (time.tv_sec < 0 || time.tv_sec > MAX_SECONDS) {
        return;
    }
    clock->boot_time = to_ns(time) - clock->uptime;
    /* Less than this is the guest's tick, not somebody setting its clock. */
    if (to_ns(time) < clock->last - SECOND) {
        clock->last = 0;
        g_array_set_size(clock->history, 0);
    }
}

static void remember(GArray *history, int64_t guest)
{
    Moment *moments = (Moment *)history->data;
    struct timespec now;
    Moment moment;

    /* The clock with which the host stamps its own files. */
    clock_gettime(CLOCK_REALTIME_COARSE, &now);
    moment = (Moment){ guest, to_ns(now) };
    if (history->len && moment.host <= moments[history->len - 1].host) {
        return;
    }
    if (history->len == MAX_HISTORY) {
        for (size_t i = 0; i < MAX_HISTORY / 2; i++) {
            moments[i] = moments[2 * i];
        }
        g_array_set_size(history, MAX_HISTORY / 2);
    }
    g_array_append_val(history, moment);
}

struct timespec fs_clock_stamp(FsClock *clock)
{
    clock->last = MAX(clock->boot_time + clock->uptime, clock->last + 1);
    remember(clock->history, clock->last);
    return from_ns(clock->last);
}

struct timespec fs_clock_to_host(FsClock *clock, struct timespec time)
{
    const Moment *moments = (Moment *)clock->history->data;
    int64_t present = clock->last / SECOND, guest;
    size_t low = 0, high = clock->history->len;

    if (!high || time.tv_sec < present - NEAR_SECONDS ||
        time.tv_sec > present + NEAR_SECONDS) {
        return time;
    }
    guest = to_ns(time);
    if (guest < moments[0].guest) {
        return from_ns(moments[0].host - (moments[0].guest - guest));
    }
    if (guest > clock->last) {
        return from_ns(moments[high - 1].host + (guest - clock->last));
    }
    while (high - low > 1) {
        size_t middle = (low + high) / 2;

        if (moments[middle].guest <= guest) {
            low = middle;
        } else {
            high = middle;
        }
    }
    return from_ns(moments[low].host);
}
