/*
 * The JSON report of a run; docs/running.md describes it
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef TOOLS_VPMU_REPORT_H
#define TOOLS_VPMU_REPORT_H

#include "tools/vpmu/guest.h"

#define REPORT_VERSION 1

typedef struct ReportFile ReportFile;

/* Settle, before the run, where the report goes and that it can. */
ReportFile *report_file_new(const char *path, GError **error);
void report_file_free(ReportFile *file);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ReportFile, report_file_free)
bool report_file_write(ReportFile *file, JsonObject *report, GError **error);
bool report_file_write_text(ReportFile *file, const char *text, GError **error);

/* The part that is known before the run, which may change the files. */
JsonObject *report_begin(const Plan *plan, GStrv command, GError **error);
void report_finish(JsonObject *report, const Plan *plan,
                   const Outcome *outcome);

/* The report's "digest" alone. */
char *report_run_digest(const Outcome *outcome);

#endif
