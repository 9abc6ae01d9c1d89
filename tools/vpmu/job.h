/*
 * The job that PID 1 is sent: a command and its surroundings
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef TOOLS_VPMU_JOB_H
#define TOOLS_VPMU_JOB_H

#include "tools/vpmu/util.h"

/* The fixed environment, changed by the K=V in @settings, which may be NULL. */
GStrv job_environment(const char *directory, bool terminal, GStrv settings,
                      GError **error);

GBytes *job_encode(GStrv command, GStrv environment, const char *directory,
                   bool terminal, bool lockstep);

#endif
