/*
 * libvirt's own daemon, for a Criterion test
 *
 * Daemons, emulators and scripts run as an unprivileged user: the test's, or
 * nobody if that is root.  They use a copy of the build, which that user can
 * reach, and private XDG directories.  All of them end with the test, or with
 * their time.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef TESTS_SYSTEM_HYPERVISOR_H
#define TESTS_SYSTEM_HYPERVISOR_H

#include <libvirt/libvirt.h>
#include <libvirt/virterror.h>

#include "tests/system/harness.h"

#define assert_virt(success) \
    cr_assert(success, "%s: %s", #success, virGetLastErrorMessage())

/*
 * host_shell() as that user.  $LIB is the copy of the build, with the programs
 * of tests/guest/ that are named here, and $URI leads to the first daemon.
 */
Run *user_shell(const char *script);

/* What a script that must succeed prints; lasts as long as the test. */
const char *user_output(const char *format, ...) G_GNUC_PRINTF(1, 2);

/* Start a session daemon, which takes itself for a host of its own. */
virConnect *hypervisor_start(void);

/*
 * The XML of "vpmu domain @options", small, and with its console in a file.
 * A @job runs in a shell that has perf and endure; then the guest powers off.
 */
GString *domain_xml(const char *options, const char *job);

/* Replace @from, which must be there. */
void edit(GString *xml, const char *from, const char *to);

virDomain *domain_start(virConnect *hypervisor, const GString *xml);

/* A number in the reply to query-vpmu, by JSONPath. */
int64_t domain_query(virDomain *domain, const char *path);

/* Wait until vCPU 0 has retired so many more instructions in user mode. */
void domain_advance(virDomain *domain, int64_t instructions);

/* Wait for @text on the console, and return that; it lasts as the test does. */
const char *console_await(virDomain *domain, const char *text);

/* Wait until the job has succeeded and the domain is gone; likewise. */
const char *domain_finish(virDomain *domain);

#endif
