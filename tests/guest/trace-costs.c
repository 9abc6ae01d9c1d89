/*
 * What operations cost under whatever tracing is on, on one vCPU
 *
 *     trace-costs                  those of the experiment in docs/locks.md
 *     trace-costs COMMAND...       a command and all that runs meanwhile
 *
 * Instructions are those of all rings, and events those that tracefs records.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "tests/guest/events.h"

#include <sys/select.h>

#define STATS      "/sys/kernel/tracing/per_cpu/cpu0/stats"
#define OPERATIONS 2000
#define SELECT_FDS 100
#define MAP_PAGES  16

typedef struct Totals {
    double instructions, events, faults;
} Totals;

static fd_set writable;
static int fd_limit;
static Touched *fresh_page;
static int ping[2], pong[2];
static char **command;

static uint64_t instructions(void)
{
    return truth(VPMU_TRUTH_USER, VPMU_INSTRUCTIONS) +
           truth(VPMU_TRUTH_KERNEL, VPMU_INSTRUCTIONS);
}

static double events(void)
{
    double kept, overwritten;

    scan_line(STATS, "entries:", "%lf", &kept);
    scan_line(STATS, "overrun:", "%lf", &overwritten);
    return kept + overwritten;
}

static double faults(void)
{
    double count;

    scan_line("/proc/vmstat", "pgfault ", "%lf", &count);
    return count;
}

static void do_select(void)
{
    fd_set fds = writable;

    must(select(fd_limit, NULL, &fds, NULL, NULL) == SELECT_FDS);
}

static void do_fault(void)
{
    *fresh_page = 1;
    fresh_page += PAGE;
}

static void do_mmap(void)
{
    Touched *memory = map_anonymous(MAP_PAGES * PAGE, PROT_READ | PROT_WRITE);

    *memory = 1;
    must(!munmap((void *)memory, MAP_PAGES * PAGE));
}

/* There and back. */
static void do_switch(void)
{
    char token = 0;

    must(write(ping[1], &token, 1) == 1 && read(pong[0], &token, 1) == 1);
}

static void echo_tokens(void)
{
    char token;

    close(ping[1]);
    while (read(ping[0], &token, 1) == 1) {
        must(write(pong[1], &token, 1) == 1);
    }
}

/* Word by word: REP MOVS would be a single instruction. */
static void do_copy(void)
{
    /* Without volatile, the compiler would make this a memcpy(). */
    static volatile uint64_t from[2 * PAGE], to[2 * PAGE];

    for (size_t i = 0; i < LENGTH(from); i++) {
        to[i] = from[i];
    }
    (void)to;
}

static Totals repeat(void (*operation)(void), unsigned times)
{
    Totals totals = { .faults = -faults(), .events = -events() };
    uint64_t start = instructions();

    for (unsigned i = 0; i < times; i++) {
        operation();
    }
    totals.instructions = (double)(instructions() - start);
    totals.events += events();
    totals.faults += faults();
    return totals;
}

/* Reading the totals raises events too, and those are taken off. */
static void measure(const char *name, void (*operation)(void))
{
    Totals none, all;

    repeat(operation, 1);
    none = repeat(operation, 0);
    all = repeat(operation, OPERATIONS);
    printf("%s-instructions %f\n%s-events %f\n%s-faults %f\n", name,
           (all.instructions - none.instructions) / OPERATIONS, name,
           (all.events - none.events) / OPERATIONS, name,
           (all.faults - none.faults) / OPERATIONS);
}

static void experiment(void)
{
    must(!pipe(ping) && !pipe(pong));
    spawn(echo_tokens);
    fresh_page = map_anonymous((OPERATIONS + 1) * PAGE, PROT_READ | PROT_WRITE);
    for (int i = 0; i < SELECT_FDS; i++) {
        int fd = dup(ping[1]);

        must(fd >= 0);
        FD_SET(fd, &writable);
        fd_limit = fd + 1;
    }

    measure("select", do_select);
    measure("fault", do_fault);
    measure("mmap", do_mmap);
    measure("switch", do_switch);
    measure("copy", do_copy);
}

static void execute(void)
{
    execvp(*command, command);
    err(2, "%s", *command);
}

int main(int argc, char **argv)
{
    uint64_t start = instructions();

    must(cpu_count() == 1);
    if (argc == 1) {
        experiment();
        return 0;
    }

    command = argv + 1;
    wait_for(spawn(execute));
    printf("instructions %" PRIu64 "\n", instructions() - start);
    return 0;
}
