/*
 * File times: the guest's inside, and the host's outside
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef HW_HOST_FS_CLOCK_H
#define HW_HOST_FS_CLOCK_H

#include <glib.h>
#include <stdint.h>
#include <time.h>

/* All in nanoseconds. */
typedef struct FsClock {
    int64_t uptime;    /* of the request in progress */
    int64_t boot_time; /* what the guest's clock showed at uptime 0 */
    int64_t last;      /* the latest stamp */
    GArray *history;   /* what the host's clock showed at earlier stamps */
} FsClock;

void fs_clock_init(FsClock *clock);
void fs_clock_destroy(FsClock *clock);

/* The guest has let slip that its clock shows @time. */
void fs_clock_learn(FsClock *clock, struct timespec time);

/* The guest's time for a change that is made now. */
struct timespec fs_clock_stamp(FsClock *clock);

/* The time that a host file gets when the guest sees @time. */
struct timespec fs_clock_to_host(FsClock *clock, struct timespec time);

/* The time that the guest sees when the host, meanwhile, has stamped @time. */
struct timespec fs_clock_from_host(FsClock *clock, struct timespec time);

#endif
