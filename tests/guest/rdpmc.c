/*
 * Read counters from user space
 *
 * Prints what a fixed and a general counter gain from one RDPMC to the next,
 * over 1,000 rounds of a loop, and then what becomes of an invalid index.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "tests/guest/guest.h"

#include <signal.h>

static uint32_t across_loop(VPMUQuantity quantity)
{
    struct perf_event_mmap_page *page = mmap(
        NULL, PAGE, PROT_READ, MAP_SHARED, open_event(event_for(quantity)), 0);
    uint32_t before, after, rounds = 1000;

    must(page != MAP_FAILED && page->cap_user_rdpmc && page->index);
    asm volatile("rdpmc; mov %%eax, %0; 1: dec %2; jnz 1b; rdpmc"
                 : "=&r"(before), "=&a"(after), "+r"(rounds)
                 : "c"(page->index - 1)
                 : "edx");
    return after - before;
}

static void refused(int signal)
{
    _exit(write(STDOUT_FILENO, "refused\n", 8) != 8);
}

int main(void)
{
    printf("%u\n", across_loop(VPMU_INSTRUCTIONS));
    printf("%u\n", across_loop(VPMU_CONDITIONAL));
    fflush(stdout);
    sigaction(SIGSEGV, &(struct sigaction){ .sa_handler = refused }, NULL);
    __builtin_ia32_rdpmc(8);
    return 1;
}
