/*
 * One guest, from power-on to the end of its command
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef TOOLS_VPMU_GUEST_H
#define TOOLS_VPMU_GUEST_H

#include <json-glib/json-glib.h>

#include "tools/vpmu/machine.h"
#include "tools/vpmu/share.h"
#include "tools/vpmu/streams.h"

typedef struct Plan {
    Machine machine;
    Share share;
    GBytes *initramfs;
    GBytes *job;
    Input *input;
    bool terminal;
    bool use_cache;
    bool verbose;     /* show the console */
    bool mute;        /* show no output */
    bool keep_output; /* fill in the records' start */
    /* Guest times in nanoseconds, or 0: */
    int64_t gdb_time;   /* when to wait for a debugger */
    int64_t time_limit; /* when to give up */
} Plan;

typedef enum Ending {
    ENDING_EXIT,
    ENDING_TIMEOUT,
    ENDING_PANIC,
    ENDING_REBOOT,
    ENDING_POWER_OFF,
    ENDING_STUCK,
    ENDING_DEADLOCK,
    ENDING_GUEST_TIMEOUT,
} Ending;

typedef struct Outcome {
    Ending ending;
    int status;
    bool booted;
    bool from_cache;
    bool awaited_stdin; /* when the time ran out */
    bool cut_short;     /* as in JobResult */
    Record records[3];  /* with digests if the share has them */
    JsonObject *pmu;    /* the answer to query-vpmu */
    GStrv discarded;
    GStrv inputs;        /* "DIGEST PATH", sorted by path */
    GString *console;    /* its end */
    size_t boot_console; /* how much of that is from the boot */
} Outcome;

void plan_clear(Plan *plan);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Plan, plan_clear)
void outcome_clear(Outcome *outcome);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Outcome, outcome_clear)

/* Fails only on our own errors: a guest that dies is an outcome. */
bool guest_run(const Plan *plan, Outcome *outcome, GError **error);

const char *ending_name(Ending ending);

#endif
