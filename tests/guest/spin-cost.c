/*
 * What the kernel does while each of the first CPUS vCPUs spins
 *
 *     spin-cost CPUS ROUNDS
 *
 * The figures are those of vCPU 0.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "tests/guest/events.h"

static uint64_t rounds;

static void measure(int cpu)
{
    uint64_t pmis = truth(VPMU_TRUTH_PMIS, 0);
    uint64_t instructions = truth(VPMU_TRUTH_KERNEL, VPMU_INSTRUCTIONS);

    spin(rounds + 1000 * (uint64_t)cpu);

    instructions = truth(VPMU_TRUTH_KERNEL, VPMU_INSTRUCTIONS) - instructions;
    pmis = truth(VPMU_TRUTH_PMIS, 0) - pmis;
    if (cpu == 0) {
        printf("instructions %" PRIu64 "\npmis %" PRIu64 "\n", instructions,
               pmis);
    }
}

int main(int argc, char **argv)
{
    must(argc == 3);
    rounds = parse_number(argv[2]);
    /* What the kernel has put off until now is none of the cost. */
    usleep(100000);
    on_cpus((int)parse_number(argv[1]), measure);
    return 0;
}
