/*
 * The agent: what "vpmu check" and "vpmu compare" run a command under
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef TOOLS_AGENT_AGENT_H
#define TOOLS_AGENT_AGENT_H

/* Its first argument; the command follows. */
#define AGENT_GUARD        "guard"        /* fail if the kernel warns */
#define AGENT_GUARD_BOOT   "guard-boot"   /* or has since power-on */
#define AGENT_GUARD_FAULTY "guard-faulty" /* but for NMIs without a cause */
#define AGENT_MEASURE      "measure"      /* print costs, in place of stdout */

/* Its status is the command's, unless the kernel has warned. */
#define AGENT_STATUS_SKIP   4 /* as in Linux's selftests */
#define AGENT_STATUS_KERNEL 123

#endif
