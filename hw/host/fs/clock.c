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

#define SECOND      INT64_C(1000000000)
#define MILLISECOND (SECOND / 1000)

/* A time that is closer than this to the guest's present derives from it. */
#define NEAR_SECONDS (366 * 24 * 60 * 60)

/* Leaves room for any uptime in 63 bits of nanoseconds. */
#define MAX_SECONDS (INT64_C(1) << 32)

#define MAX_HISTORY (1 << 18)

/* Stands for the stamps of up to a millisecond.  Both times only increase. */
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
        const Moment *last = &moments[history->len - 1];

        if (guest - last->guest < MILLISECOND) {
            return;
        }
        /* The guest has slept, which takes the host no time. */
        moment.host = last->host + 1;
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

/* The last moment at or before @time, on the host's clock or the guest's. */
static const Moment *find_moment(GArray *history, int64_t time, bool on_host)
{
    const Moment *moments = (Moment *)history->data;
    size_t low = 0, high = history->len;

    while (low < high) {
        size_t middle = (low + high) / 2;

        if ((on_host ? moments[middle].host : moments[middle].guest) <= time) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low ? &moments[low - 1] : NULL;
}

struct timespec fs_clock_to_host(FsClock *clock, struct timespec time)
{
    int64_t present = clock->last / SECOND, guest;
    const Moment *moment;

    if (!clock->history->len || time.tv_sec < present - NEAR_SECONDS ||
        time.tv_sec > present + NEAR_SECONDS) {
        return time;
    }
    guest = to_ns(time);
    moment = find_moment(clock->history, guest, false);
    if (!moment) {
        moment = (Moment *)clock->history->data;
        return from_ns(moment->host - (moment->guest - guest));
    }
    return from_ns(moment->host + MAX(guest - clock->last, 0));
}

/*
 * The guest's clock can run at any rate, so all that is safe to show is the
 * order: just after the stamp that came before, by a nanosecond a millisecond.
 */
struct timespec fs_clock_from_host(FsClock *clock, struct timespec time)
{
    const Moment *moment;
    int64_t host;

    if (time.tv_sec < 0 || time.tv_sec > g_get_real_time() / G_USEC_PER_SEC) {
        return time;
    }
    host = to_ns(time);
    moment = find_moment(clock->history, host, true);
    if (!moment) {
        return time;
    }
    return from_ns(moment->guest + MILLISECOND +
                   (host - moment->host) / MILLISECOND);
}
