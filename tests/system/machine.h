/*
 * Driving the emulator itself from a Criterion test, over QMP
 *
 * A machine runs in the test's scratch directory, and is killed if it outlives
 * its time limit.  Anything that goes wrong in here fails the test.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef TESTS_SYSTEM_MACHINE_H
#define TESTS_SYSTEM_MACHINE_H

#include "tests/system/bare.h"
#include "tests/system/harness.h"

typedef struct Machine Machine;

/* As in machine_new(.job = "nproc", .cpus = 2).  It is paused until "cont". */
#define machine_new(...) machine_new_spec(&(BareSpec){ __VA_ARGS__ })
Machine *machine_new_spec(const BareSpec *spec);
void machine_free(Machine *machine);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Machine, machine_free)

/*
 * Run a command, whose @arguments are JSON with single quotes, or NULL.  The
 * reply lasts until the next command.
 */
JsonNode *qmp(Machine *machine, const char *command, const char *arguments);

/* The reason why a command fails, which it must. */
const char *qmp_error(Machine *machine, const char *command,
                      const char *arguments);

/* A number in the reply to query-vpmu, by JSONPath. */
int64_t machine_query(Machine *machine, const char *path);

/* Whether the guest has yet to switch the machine off. */
bool machine_is_on(Machine *machine);

void machine_await_event(Machine *machine, const char *name);
void machine_await_output(Machine *machine, const char *text);

/* Save a paused machine as "state"; load that after -incoming defer. */
void machine_save(Machine *machine);
void machine_load(Machine *machine);

/* The console so far, without carriage returns; lasts until the next call. */
const char *machine_output(Machine *machine);

/* Wait until the job has succeeded, and return the console. */
const char *machine_finish(Machine *machine);

/* Start an emulator that must refuse to run; returns its stderr. */
#define machine_refusal(...) machine_refusal_spec(&(BareSpec){ __VA_ARGS__ })
char *machine_refusal_spec(const BareSpec *spec);

#endif
