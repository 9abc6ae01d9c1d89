/*
 * What a run says of a kernel, and telling that in TAP and in JUnit's XML
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef TOOLS_VPMU_VERDICT_H
#define TOOLS_VPMU_VERDICT_H

#include "tools/vpmu/guest.h"

typedef enum Result {
    RESULT_PASS,
    RESULT_FAIL,
    RESULT_SKIP,
    RESULT_COUNT,
} Result;

/* A verdict is JSON, so that it can pass between processes. */
JsonObject *verdict_of_outcome(const Outcome *outcome);
JsonObject *verdict_of_skip(const char *reason);

/* The verdicts so far. */
typedef struct Protocol {
    unsigned counts[RESULT_COUNT];
    bool verbose; /* show what passing cases print, too */
    Digest *digest;
    GString *junit;
} Protocol;

/* These print TAP. */
void protocol_begin(Protocol *protocol, unsigned planned, bool verbose);
Result protocol_add(Protocol *protocol, const char *name, const char *replay,
                    JsonObject *verdict);
void protocol_end(const Protocol *protocol);

/* @error, unless it is NULL, is what has ended the run. */
char *protocol_to_junit(const Protocol *protocol, const char *error);
void protocol_clear(Protocol *protocol);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Protocol, protocol_clear)

#endif
