/*
 * vpmu-supervise: a runner takes charge of an emulator that is not its child
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/pmu/supervise.h"
#include "monitor/monitor.h"
#include "qapi/qapi-commands-vpmu.h"
#include "qapi/qapi-events-vpmu.h"
#include "qemu/main-loop.h"
#include "system/runstate.h"

static bool supervised;

static void on_abandoned(void *lifeline)
{
    qemu_set_fd_handler(GPOINTER_TO_INT(lifeline), NULL, NULL, NULL);
    qemu_system_killed(SIGHUP, 0);
}

void qmp_vpmu_supervise(uint16_t mask, const char *lifeline, Error **errp)
{
    int fd = monitor_get_fd(monitor_cur(), lifeline, errp);

    if (fd >= 0) {
        qemu_set_fd_handler(fd, on_abandoned, NULL, GINT_TO_POINTER(fd));
        umask(mask);
        supervised = true;
    }
}

bool vpmu_announce_shutdown(ShutdownCause cause)
{
    if (!supervised || !shutdown_caused_by_guest(cause)) {
        return false;
    }
    qapi_event_send_vpmu_guest_ended(cause);
    return true;
}
