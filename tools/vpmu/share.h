/*
 * What a guest may do to the host's files
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef TOOLS_VPMU_SHARE_H
#define TOOLS_VPMU_SHARE_H

#include "tools/vpmu/util.h"

typedef struct Share {
    GStrv writable; /* canonical directories */
    bool commit;    /* false keeps even their changes from the host */
    bool digest;    /* whether to hash what the guest sees */
    bool live;      /* whether it sees what the host changes meanwhile */
} Share;

/* The canonical working directory, if a guest can be in it. */
char *share_working_directory(GError **error);

/* Those in @requested, which may be NULL, and @working if that is safe. */
GStrv share_writable_directories(const char *working, GStrv requested,
                                 GError **error);

#endif
