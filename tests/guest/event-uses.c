/*
 * What can be done with an event besides counting
 *
 * Our kernel gives an event the memory for each of these only when it is
 * needed, and lets inherited events borrow some. Every case starts from a new
 * event, and holds for stock Linux too.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "tests/guest/events.h"
#include "tests/guest/tap.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/bpf.h>
#include <linux/hw_breakpoint.h>
#include <poll.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#define TRACE_EVENTS "/sys/kernel/tracing/events/"

/* A child spins for SAMPLES periods and a half, so its start-up cannot tip. */
#define PERIOD  1000000
#define SAMPLES 5

static void spin_periods(void)
{
    spin((SAMPLES * PERIOD + PERIOD / 2) / 2);
}

static struct perf_event_attr sampler(bool inherit)
{
    struct perf_event_attr attr = event_for(VPMU_INSTRUCTIONS);

    attr.sample_period = PERIOD;
    attr.inherit = inherit;
    return attr;
}

/* With no sample_type, each is a bare header. */
static void expect_samples(const struct perf_event_mmap_page *page, unsigned n)
{
    expect(page->data_head == n * sizeof(struct perf_event_header),
           "%llu bytes", page->data_head);
}

static void poll_then_map(void)
{
    struct perf_event_attr attr = sampler(false);
    int counter = own_event(nth_event(0), -1, -1), epoll = epoll_create1(0);
    struct epoll_event ready = { .events = EPOLLIN };
    int source;

    must(epoll_ctl(epoll, EPOLL_CTL_ADD, counter, &ready) == 0);
    map_event(counter, 1);
    expect(epoll_wait(epoll, &ready, 1, 0) == 0, "ready too soon");

    attr.wakeup_events = 1;
    source = own_event(attr, -1, -1);
    must(ioctl(source, PERF_EVENT_IOC_SET_OUTPUT, counter) == 0);
    spin_periods();
    expect(epoll_wait(epoll, &ready, 1, 0) == 1 && ready.events == EPOLLIN,
           "not woken");
}

static void redirect(void)
{
    int from = own_event(nth_event(0), -1, -1);
    int to = own_event(nth_event(0), -1, -1);

    expect(ioctl(to, PERF_EVENT_IOC_PAUSE_OUTPUT, 1) < 0 && errno == EINVAL,
           "paused with no buffer");
    expect(ioctl(from, PERF_EVENT_IOC_SET_OUTPUT, to) < 0 && errno == EINVAL,
           "redirected to no buffer");
    map_event(to, 1);
    expect(ioctl(from, PERF_EVENT_IOC_SET_OUTPUT, to) == 0, "%m");
    expect(ioctl(from, PERF_EVENT_IOC_SET_OUTPUT, -1L) == 0, "%m");
}

static void children_sample(void)
{
    struct perf_event_attr attr = sampler(true);
    struct perf_event_mmap_page *page;

    /* Or a child might run on its parent's event, with part of a period. */
    own_event(nth_event(0), -1, -1);
    page = map_event(own_event(attr, 0, -1), 1);
    wait_for(spawn(spin_periods));
    wait_for(spawn(spin_periods));
    expect_samples(page, 2 * SAMPLES);
}

static atomic_int signals;

static void count_signal(int signal)
{
    signals++;
}

static void signal_overflows(int fd)
{
    const struct sigaction action = { .sa_handler = count_signal,
                                      .sa_flags = SA_RESTART };

    signals = 0;
    sigaction(SIGRTMIN, &action, NULL);
    must(fcntl(fd, F_SETOWN, getpid()) == 0);
    must(fcntl(fd, F_SETSIG, SIGRTMIN) == 0);
    must(fcntl(fd, F_SETFL, O_ASYNC) == 0);
}

static void children_signal_on(int cpu)
{
    own_event(nth_event(0), -1, -1);
    signal_overflows(own_event(sampler(true), cpu, -1));
    wait_for(spawn(spin_periods));
    expect(signals == SAMPLES, "%d signals", signals);
}

static void bound_children_signal(void)
{
    children_signal_on(0);
}

static void roaming_children_signal(void)
{
    children_signal_on(-1);
}

static void refresh(void)
{
    struct perf_event_attr attr = sampler(false);
    int fd;

    attr.disabled = 1;
    fd = own_event(attr, -1, -1);
    signal_overflows(fd);
    must(ioctl(fd, PERF_EVENT_IOC_REFRESH, 2) == 0);
    spin_periods();
    expect(signals == 2 && count_of(fd) / PERIOD == 2, "%d signals", signals);
}

static void nap(void)
{
    usleep(100000);
}

static void leave_an_orphan(void)
{
    usleep(10000);
    spawn(nap);
}

static void outlive_a_child(void)
{
    usleep(10000);
    wait_for(spawn(nap));
}

static void hang_up_after(void (*life)(void))
{
    uint64_t start = now_ns();
    pid_t pid = spawn(life);
    struct pollfd event = { try_event(sampler(true), pid, 0, -1, 0), POLLIN,
                            0 };

    map_event(event.fd, 1);
    expect(poll(&event, 1, 10000) == 1 && event.revents == POLLHUP, "0x%x",
           event.revents);
    expect((now_ns() - start) / (100 * MILLISECOND) == 1, "not at the exit");
    wait_for(pid);
}

static void hang_up_with_last_child(void)
{
    hang_up_after(leave_an_orphan);
}

static void hang_up_with_parent(void)
{
    hang_up_after(outlive_a_child);
}

static int trace_event(const char *id_file, const char *filter)
{
    struct perf_event_attr attr = { .type = PERF_TYPE_TRACEPOINT,
                                    .disabled = 1 };
    int fd;

    scan_line(id_file, "", "%llu", &attr.config);
    /* The filter of a function event is not inherited. */
    attr.inherit = !strstr(id_file, "ftrace");
    fd = own_event(attr, -1, -1);
    must(ioctl(fd, PERF_EVENT_IOC_SET_FILTER, filter) == 0);
    must(ioctl(fd, PERF_EVENT_IOC_ENABLE, 0) == 0);
    return fd;
}

static void ask_for_groups(void)
{
    getpgid(0);
    getpgid(1);
    getpgid(1);
}

static void filter_tracepoint(void)
{
    int fd =
        trace_event(TRACE_EVENTS "syscalls/sys_enter_getpgid/id", "pid == 1");

    ask_for_groups();
    wait_for(spawn(ask_for_groups));
    expect(count_of(fd) == 4, "%" PRIu64, count_of(fd));
}

static void count_function(void)
{
    int fd = trace_event(TRACE_EVENTS "ftrace/function/id",
                         "ip == __x64_sys_getpgid");

    ask_for_groups();
    expect(count_of(fd) == 3, "%" PRIu64, count_of(fd));
}

static void children_run_bpf(void)
{
    /* "return 0", which drops the sample. */
    const struct bpf_insn code[] = { { .code = BPF_ALU64 | BPF_MOV | BPF_K },
                                     { .code = BPF_JMP | BPF_EXIT } };
    union bpf_attr load = { .prog_type = BPF_PROG_TYPE_PERF_EVENT,
                            .insns = (uintptr_t)code,
                            .insn_cnt = LENGTH(code),
                            .license = (uintptr_t) "GPL" };
    long program = syscall(SYS_bpf, BPF_PROG_LOAD, &load, sizeof(load));
    int fd = own_event(sampler(true), 0, -1);
    struct perf_event_mmap_page *page = map_event(fd, 1);

    must(program >= 0 && ioctl(fd, PERF_EVENT_IOC_SET_BPF, program) == 0);
    wait_for(spawn(spin_periods));
    expect(count_of(fd) / PERIOD == SAMPLES, "%" PRIu64, count_of(fd));
    expect_samples(page, 0);
}

/* This is volatile so that every store is made. */
static volatile long watched[2];

static void write_watched(void)
{
    watched[0] = 1;
    watched[1] = 1;
    watched[1] = 2;
}

static void move_breakpoint(void)
{
    struct perf_event_attr attr = { .type = PERF_TYPE_BREAKPOINT,
                                    .bp_type = HW_BREAKPOINT_W,
                                    .bp_addr = (uintptr_t)&watched[0],
                                    .bp_len = sizeof(long) };
    int fd = own_event(attr, -1, -1);

    write_watched();
    attr = complete_attr(attr);
    attr.bp_addr = (uintptr_t)&watched[1];
    must(ioctl(fd, PERF_EVENT_IOC_MODIFY_ATTRIBUTES, &attr) == 0);
    write_watched();
    expect(count_of(fd) == 3, "%" PRIu64, count_of(fd));
}

/* The tick restarts only group leaders; a sibling depends on the rotation. */
static void unthrottle_sibling(void)
{
    enum {
        PER_TICK = 4
    };
    const char *limit = "/proc/sys/kernel/perf_event_max_sample_rate";
    struct perf_event_attr attr = event_for(VPMU_CYCLES);
    int leader = own_event(event_for(VPMU_BRANCHES), -1, -1);
    uint64_t pmis, ticks;
    char old[16];
    Reading before, after;

    scan_line(limit, "", "%15s", old);
    write_text(limit, "1000");
    attr.sample_period = TICK / PER_TICK / 10;
    own_event(attr, -1, leader);
    for (int i = 0; i < 10; i++) {
        own_event(event_for(VPMU_BRANCHES), -1, -1);
    }
    must(take_reading(leader, &before));
    pmis = truth(VPMU_TRUTH_PMIS, 0);
    work(40 * TICK);
    must(take_reading(leader, &after));
    pmis = truth(VPMU_TRUTH_PMIS, 0) - pmis;

    /* The first and the last tick are partial, and may have had no samples. */
    ticks = (after.running - before.running) / TICK - 1;
    expect(pmis >= ticks * PER_TICK, "%" PRIu64 " in %" PRIu64, pmis, ticks);
    write_text(limit, old);
}

int main(void)
{
    static const struct {
        void (*run)(void);
        const char *name;
    } cases[] = {
        { poll_then_map, "a counter is polled, then mapped" },
        { redirect, "a counter is redirected" },
        { children_sample, "children sample into their parent's buffer" },
        { bound_children_signal, "children on one CPU send signals" },
        { roaming_children_signal, "children on any CPU send signals" },
        { refresh, "an event disables itself" },
        { hang_up_with_last_child, "the last child's exit hangs up" },
        { hang_up_with_parent, "the parent's exit hangs up" },
        { filter_tracepoint, "a tracepoint is filtered" },
        { count_function, "calls of a function are counted" },
        { children_run_bpf, "children run their parent's BPF program" },
        { move_breakpoint, "a breakpoint is moved" },
        { unthrottle_sibling, "a rotation unthrottles a sibling" },
    };

    pin_to(0);
    for (size_t i = 0; i < LENGTH(cases); i++) {
        cases[i].run();
        tap_case("%s", cases[i].name);
        /* A mapping keeps its event alive. */
        prctl(PR_TASK_PERF_EVENTS_DISABLE);
        closefrom(STDERR_FILENO + 1);
    }
    return tap_end();
}
