/*
 * Hold the perf core to the ground truth
 *
 * Usage: perf-core CASE [PMI-DELAY]
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "tests/guest/core.h"

#include <sched.h>
#include <sys/syscall.h>

uint64_t pmi_delay;

void check_range(const char *file, int line, const char *what, int64_t value,
                 int64_t low, int64_t high)
{
    if (low == high && value != low) {
        tap_fail(file, line, what, "%" PRId64 ", not %" PRId64, value, low);
    } else if (value < low || value > high) {
        tap_fail(file, line, what,
                 "%" PRId64 ", not from %" PRId64 " to %" PRId64, value, low,
                 high);
    }
}

int raw_event(struct perf_event_attr attr, pid_t pid, int cpu, int group)
{
    int fd;

    attr.size = sizeof(attr);
    fd = (int)syscall(SYS_perf_event_open, &attr, pid, cpu, group, 0);
    must(fd >= 0);
    return fd;
}

void control(int fd, unsigned long request)
{
    must(ioctl(fd, request, 0) == 0);
}

Reading reading_of(int fd)
{
    Reading reading;

    must(take_reading(fd, &reading));
    return reading;
}

VPMUQuantity common_quantity(unsigned n)
{
    static const VPMUQuantity common[] = { VPMU_INSTRUCTIONS, VPMU_CYCLES,
                                           VPMU_BRANCHES };

    return common[n % LENGTH(common)];
}

/* The same instructions lie between the truth and the count each time. */
static __attribute__((noipa)) void take_both(uint64_t (*reader)(int fd), int fd,
                                             VPMUQuantity quantity,
                                             uint64_t both[2])
{
    both[0] = truth(VPMU_TRUTH_USER, quantity);
    both[1] = reader(fd);
}

void expect_true_count(uint64_t (*reader)(int fd), int fd,
                       VPMUQuantity quantity, void (*job)(void))
{
    uint64_t before[2], after[2], counted;

    take_both(reader, fd, quantity, before);
    job();
    take_both(reader, fd, quantity, after);
    counted = after[1] - before[1];
    expect_equal(counted, after[0] - before[0]);
}

void spin_and_sleep(void)
{
    for (int i = 0; i < 10; i++) {
        spin(ROUNDS + i);
        usleep(1000);
    }
}

static __attribute__((noipa)) int64_t across(int fd, void (*job)(uint64_t),
                                             uint64_t rounds)
{
    uint64_t before = count_of(fd);

    job(rounds);
    return (int64_t)(count_of(fd) - before);
}

int64_t gain(int fd, void (*job)(uint64_t rounds))
{
    int64_t least;

    across(fd, job, 1);
    least = across(fd, job, 1);
    return across(fd, job, ROUNDS + 1) - least;
}

int main(int argc, char **argv)
{
    const CoreCase *const lists[] = { counting_cases, sampling_cases,
                                      system_cases };

    must(cpu_count() == CPUS);
    pmi_delay = argc > 2 ? parse_number(argv[2]) : 0;
    pin_to(0);
    must(sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){ 1 }) == 0);
    /* Whatever has started us goes to sleep. */
    usleep(20000);

    for (size_t i = 0; argc > 1 && i < LENGTH(lists); i++) {
        for (const CoreCase *c = lists[i]; c->name; c++) {
            if (!strcmp(c->name, argv[1])) {
                c->run();
                tap_case("%s", c->name);
                return tap_end();
            }
        }
    }
    errx(2, "no such case");
}
