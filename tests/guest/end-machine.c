/*
 * Ends the guest without finishing
 *
 * Usage: end-machine poweroff|reboot|halt
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include <string.h>
#include <sys/reboot.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    /* Never on a real machine. */
    if (argc != 2 || access("/run/vpmu/perf", F_OK) < 0) {
        return 1;
    }
    return reboot(!strcmp(argv[1], "poweroff") ? RB_POWER_OFF :
                  !strcmp(argv[1], "reboot")   ? RB_AUTOBOOT :
                                                 RB_HALT_SYSTEM);
}
