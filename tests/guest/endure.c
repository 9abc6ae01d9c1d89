/*
 * Usage: endure [ROUNDS]
 *
 * Run equal rounds while the host disturbs the machine, and check that a
 * counter makes each the same.  Without ROUNDS, go on until a second vCPU is
 * plugged in, and then finish on that.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include <fcntl.h>

#include "tests/guest/guest.h"

#define LOOPS       500000
#define LAST_ROUNDS 20

#define SECOND_CPU "/sys/devices/system/cpu/cpu1/online"

static int counter;
static uint64_t rounds, length;

/* The counter runs between rounds too, but only a round's length is known. */
static __attribute__((noinline)) void run_round(void)
{
    uint64_t before = read_event(counter), counted;

    spin(LOOPS);
    counted = read_event(counter) - before;
    if (rounds++ == 0) {
        length = counted;
    }
    if (counted != length || counted / 2 / LOOPS != 1) {
        errx(1, "round %" PRIu64 " counted %" PRIu64 ", the first %" PRIu64,
             rounds, counted, length);
    }
}

static void move_to_new_cpu(void)
{
    int fd;

    while ((fd = open(SECOND_CPU, O_WRONLY)) < 0) {
        run_round();
    }
    must(write(fd, "1", 1) == 1);
    pin_to(1);
}

int main(int argc, char **argv)
{
    counter = open_event(event_for(VPMU_INSTRUCTIONS));
    read_event(counter); /* which binds its symbols */
    if (argc < 2) {
        puts("counting");
        fflush(stdout);
        move_to_new_cpu();
    }
    for (uint64_t n = argc < 2 ? LAST_ROUNDS : parse_number(argv[1]); n; n--) {
        run_round();
    }
    printf("%" PRIu64 " instructions in equal rounds\n", rounds * length);
    return 0;
}
