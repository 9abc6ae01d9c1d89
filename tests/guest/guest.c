/*
 * What the programs that run in a guest share
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "tests/guest/guest.h"

#include <cpuid.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <sys/syscall.h>
#include <time.h>

uint64_t truth(VPMUTruthGroup group, unsigned index)
{
    unsigned low, valid, unused, high;

    __cpuid_count(VPMU_CPUID_TRUTH, VPMU_TRUTH(group, index), low, valid,
                  unused, high);
    must(valid == 1);
    return (uint64_t)high << 32 | low;
}

int open_event(struct perf_event_attr attr)
{
    int fd;

    attr.size = sizeof(attr);
    attr.exclude_kernel = 1;
    fd = (int)syscall(SYS_perf_event_open, &attr, 0, -1, -1, 0);
    must(fd >= 0);
    return fd;
}

uint64_t read_event(int fd)
{
    uint64_t count;

    must(read(fd, &count, sizeof(count)) == sizeof(count));
    return count;
}

struct perf_event_attr event_for(VPMUQuantity quantity)
{
    /* From the vendors' lists, not from the device's table. */
    static const uint64_t intel[EXACT_QUANTITIES] = {
        [VPMU_INSTRUCTIONS] = 0x00c0, [VPMU_CYCLES] = 0x003c,
        [VPMU_LOADS] = 0x81d0,        [VPMU_STORES] = 0x82d0,
        [VPMU_BRANCHES] = 0x00c4,     [VPMU_CONDITIONAL] = 0x01c4,
        [VPMU_NOT_TAKEN] = 0x10c4,    [VPMU_NEAR_TAKEN] = 0x20c4,
        [VPMU_NEAR_CALLS] = 0x02c4,   [VPMU_NEAR_RETURNS] = 0x08c4,
        [VPMU_FAR_BRANCHES] = 0x40c4,
    };
    uint64_t amd[EXACT_QUANTITIES] = {
        [VPMU_INSTRUCTIONS] = 0xc0,
        [VPMU_CYCLES] = 0x76,
        [VPMU_BRANCHES] = 0xc2,
        [VPMU_NEAR_RETURNS] = 0xc8,
        [VPMU_FAR_BRANCHES] = 0xc6,
        [VPMU_CONDITIONAL] = __builtin_cpu_is("amdfam19h") ? 0xd1 : 0,
    };

    return (struct perf_event_attr){
        .type = PERF_TYPE_RAW,
        .config = (__builtin_cpu_is("amd") ? amd : intel)[quantity],
    };
}

uint64_t parse_number(const char *text)
{
    uint64_t number = 0;

    for (; *text; text++) {
        must(*text >= '0' && *text <= '9');
        number = number * 10 + (*text - '0');
    }
    return number;
}

void *map_anonymous(size_t size, int protection)
{
    void *memory =
        mmap(NULL, size, protection, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    must(memory != MAP_FAILED);
    return memory;
}

uint64_t now_ns(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * UINT64_C(1000000000) + now.tv_nsec;
}

void spin(uint64_t rounds)
{
    asm volatile("1: dec %0; jnz 1b" : "+r"(rounds));
}

int cpu_count(void)
{
    return (int)sysconf(_SC_NPROCESSORS_ONLN);
}

static cpu_set_t only(int cpu)
{
    cpu_set_t set;

    CPU_ZERO(&set);
    CPU_SET(cpu, &set);
    return set;
}

void pin_to(int cpu)
{
    cpu_set_t set = only(cpu);

    must(sched_setaffinity(0, sizeof(set), &set) == 0);
}

static struct {
    void (*function)(int cpu);
    int count;
    pthread_barrier_t start;
    atomic_int arrived;
    atomic_int generation;
} team;

static void *team_member(void *unused)
{
    pthread_barrier_wait(&team.start);
    team.function(sched_getcpu());
    return NULL;
}

void on_cpus(int count, void (*function)(int cpu))
{
    pthread_t threads[CPU_SETSIZE];
    pthread_attr_t attr;

    team.function = function;
    team.count = count;
    pthread_barrier_init(&team.start, NULL, count);
    pthread_attr_init(&attr);
    pthread_attr_setstacksize(&attr, 32 * PAGE);
    for (int cpu = 0; cpu < count; cpu++) {
        cpu_set_t set = only(cpu);

        pthread_attr_setaffinity_np(&attr, sizeof(set), &set);
        must(pthread_create(&threads[cpu], &attr, team_member, NULL) == 0);
    }
    for (int cpu = 0; cpu < count; cpu++) {
        pthread_join(threads[cpu], NULL);
    }
    pthread_attr_destroy(&attr);
    pthread_barrier_destroy(&team.start);
}

void spin_barrier(bool pause)
{
    int generation = team.generation;

    if (++team.arrived == team.count) {
        team.arrived = 0;
        team.generation++;
    }
    while (team.generation == generation) {
        if (pause) {
            __builtin_ia32_pause();
        }
    }
}
