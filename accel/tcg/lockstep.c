/*
 * Lockstep: the thread, and how it deals with the host
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "accel/tcg/lockstep-round.h"
#include "accel/tcg/lockstep-tlb.h"
#include "accel/tcg/lockstep.h"
#include "accel/tcg/tcg-accel-ops.h"
#include "cpu.h"
#include "hw/boards.h"
#include "hw/pmu/vpmu.h"
#include "qapi/error.h"
#include "qapi/qapi-commands-vpmu.h"
#include "qapi/qapi-events-vpmu.h"
#include "qemu/bitmap.h"
#include "qemu/guest-random.h"
#include "qemu/main-loop.h"
#include "qemu/rcu.h"
#include "system/accel-ops.h"
#include "tcg/startup.h"

/*
 * Timers that wake nobody, such as a masked PIT, can fire for ever.  Give up on
 * them after longer than any timer can be set for (the RTC's alarm, a day), or
 * after so many that the host has worked on them for about a second.
 */
#define STUCK_AFTER_NS     (NANOSECONDS_PER_SECOND * 25 * 60 * 60)
#define STUCK_AFTER_TIMERS 10000000

static struct {
    unsigned max_cpus;
    QemuThread thread;
    int thread_id;
    QemuSemaphore wakeup;
    unsigned long *kicked; /* atomic, since a kick needs no BQL */
    CPUState *running;     /* likewise */

    unsigned long *stopped;
    unsigned holds;
    int64_t hold_at;
    bool hold_announced;

    /* Since a vCPU last ran: */
    int64_t idle_ns;
    unsigned idle_timers;
    bool stuck;

    int64_t slept_ns; /* real time that pace=on has yet to pass on */
} ls = { .hold_at = INT64_MAX };

static void interrupt_slice(void)
{
    CPUState *cpu = qatomic_read(&ls.running);

    if (cpu) {
        cpu_exit(cpu);
    }
}

static void wake_thread(void)
{
    if (!qemu_thread_is_self(&ls.thread)) {
        qemu_sem_post(&ls.wakeup);
    }
}

static void lockstep_kick(CPUState *cpu)
{
    /* Taking a vCPU apart still queues work for it. */
    if (cpu->cpu_index == UNASSIGNED_CPU_INDEX) {
        return;
    }
    set_bit_atomic(cpu->cpu_index, ls.kicked);
    interrupt_slice();
    wake_thread();
}

static void lockstep_interrupt(CPUState *cpu, int mask)
{
    /* From another thread, this kicks. */
    tcg_handle_interrupt(cpu, mask);
    if (cpu != ls.running && round_wake(cpu)) {
        interrupt_slice();
    }
}

void lockstep_hold(void)
{
    if (lockstep_enabled()) {
        ls.holds++;
        interrupt_slice();
    }
}

void lockstep_release(void)
{
    if (lockstep_enabled()) {
        assert(ls.holds);
        ls.holds--;
        wake_thread();
    }
}

void qmp_vpmu_hold_at(bool has_time, int64_t time, Error **errp)
{
    if (!lockstep_enabled()) {
        error_setg(errp, "Only a lockstep guest can be held at a time");
        return;
    }
    ls.hold_at = has_time ? MAX(time, 0) : INT64_MAX;
    ls.hold_announced = false;
    interrupt_slice();
    wake_thread();
}

static bool time_is_up(void)
{
    if (round_clock() < ls.hold_at) {
        return false;
    }
    if (!ls.hold_announced) {
        ls.hold_announced = true;
        qapi_event_send_vpmu_guest_held(round_clock());
    }
    return true;
}

static void serve(CPUState *cpu)
{
    current_cpu = cpu;
    qemu_wait_io_event_common(cpu);

    /*
     * An interrupt raised in the main loop leaves it to us to ask the APIC.
     * Until then the vCPU would seem to have work, perhaps wrongly.
     */
    if (cpu->interrupt_request & CPU_INTERRUPT_POLL) {
        cpu_reset_interrupt(cpu, CPU_INTERRUPT_POLL);
        apic_poll_irq(X86_CPU(cpu)->apic_state);
    }

    if (cpu->stopped) {
        set_bit(cpu->cpu_index, ls.stopped);
    } else {
        clear_bit(cpu->cpu_index, ls.stopped);
    }
    round_wake(cpu);
}

static void serve_kicks(void)
{
    for (unsigned word = 0; word < BITS_TO_LONGS(ls.max_cpus); word++) {
        unsigned long bits = qatomic_read(&ls.kicked[word]) ?
                                 qatomic_xchg(&ls.kicked[word], 0) :
                                 0;

        for (; bits; bits &= bits - 1) {
            CPUState *cpu = round_cpu(word * BITS_PER_LONG + ctzl(bits));

            if (cpu) {
                serve(cpu);
            }
        }
    }
    current_cpu = first_cpu;
}

static void wait_for_host(int timeout_ms)
{
    bql_unlock();
    if (timeout_ms < 0) {
        qemu_sem_wait(&ls.wakeup);
    } else {
        qemu_sem_timedwait(&ls.wakeup, timeout_ms);
    }
    bql_lock();
}

/* Sleep for @ns or until woken; returns how much of it has passed. */
static int64_t pace(int64_t ns)
{
    if (ns > ls.slept_ns) {
        int64_t before = get_clock();

        wait_for_host(qemu_timeout_ns_to_ms(ns - ls.slept_ns));
        ls.slept_ns += get_clock() - before;
    }
    ns = MIN(ns, ls.slept_ns);
    ls.slept_ns -= ns;
    return ns;
}

static void idle(void)
{
    int64_t ns = round_deadline();

    if (ns < 0 || ns > STUCK_AFTER_NS - ls.idle_ns ||
        ls.idle_timers == STUCK_AFTER_TIMERS) {
        if (!ls.stuck) {
            ls.stuck = true;
            qapi_event_send_vpmu_guest_stuck();
        }
        wait_for_host(-1);
        return;
    }

    ns = MIN(ns, MAX(ls.hold_at - round_clock(), 0));
    if (vpmu_options()->pace) {
        ns = pace(ns);
    }
    round_skip(ns);
    ls.idle_ns += ns;
    if (++ls.idle_timers % 1024 == 0) {
        /* Nothing else in this loop lets go of the BQL. */
        bql_unlock();
        g_thread_yield();
        bql_lock();
    }
}

static void run(CPUState *cpu)
{
    int reason;

    ls.idle_ns = 0;
    ls.idle_timers = 0;
    ls.stuck = false;

    current_cpu = cpu;
    qatomic_set(&ls.running, cpu);
    round_enter(cpu, ls.hold_at);
    bql_unlock();
    reason = tcg_cpu_exec(cpu);
    bql_lock();
    round_leave(cpu);
    qatomic_set(&ls.running, NULL);

    if (reason == EXCP_DEBUG) {
        cpu_handle_guest_debug(cpu);
    }
    /* A vCPU that asks for a reset or the like stops without a kick. */
    if (cpu->stop || cpu->stopped) {
        serve(cpu);
    }
}

static void force_rcu(Notifier *notifier, void *data)
{
    interrupt_slice();
}

static void *lockstep_thread(void *arg)
{
    Notifier rcu_notifier = { .notify = force_rcu };
    CPUState *first = arg;

    rcu_register_thread();
    rcu_add_force_rcu_notifier(&rcu_notifier);
    tcg_register_thread();

    bql_lock();
    /* libvirt takes any other ID for a vCPU's own, and fails a hotplug. */
    ls.thread_id = ls.max_cpus > 1 ? getpid() : qemu_get_thread_id();
    first->thread_id = ls.thread_id;
    qemu_guest_random_seed_thread_part2(first->random_seed);
    cpu_thread_signal_created(first);

    for (;;) {
        CPUState *cpu;

        serve_kicks();
        /* One stopped vCPU stops all, or the host would decide for how long. */
        if (ls.holds || !bitmap_empty(ls.stopped, ls.max_cpus) ||
            time_is_up()) {
            wait_for_host(-1);
            continue;
        }
        cpu = round_choose();
        if (cpu) {
            run(cpu);
        } else {
            idle();
        }
    }
    g_assert_not_reached();
}

static void lockstep_add_vcpu(CPUState *cpu)
{
    tcg_cpu_init_cflags(cpu, false);
    cpu->neg.can_do_io = true;
    set_bit(cpu->cpu_index, ls.stopped);
    round_add_cpu(cpu);
    lockstep_tlb_create(cpu);

    if (ls.thread_id) {
        cpu->thread_id = ls.thread_id;
        cpu->created = true;
    } else {
        qemu_thread_create(&ls.thread, "lockstep/TCG", lockstep_thread, cpu,
                           QEMU_THREAD_DETACHED);
    }
    *cpu->thread = ls.thread;
}

/* The guest ejects a vCPU, so this is our own thread, in another's slice. */
static void lockstep_remove_vcpu(CPUState *cpu)
{
    round_remove_cpu(cpu);
    clear_bit(cpu->cpu_index, ls.stopped);
    process_queued_cpu_work(cpu);
    lockstep_tlb_destroy(cpu);
    tcg_cpu_destroy(cpu);
}

void lockstep_init_ops(AccelOpsClass *ops)
{
    ops->create_vcpu_thread = lockstep_add_vcpu;
    ops->destroy_vcpu_thread = lockstep_remove_vcpu;
    ops->kick_vcpu_thread = lockstep_kick;
    ops->handle_interrupt = lockstep_interrupt;
    ops->get_virtual_clock = round_clock;
    ops->get_elapsed_ticks = round_tsc;
}

bool lockstep_init(bool mttcg, Error **errp)
{
    if (!vpmu_options()->lockstep) {
        return true;
    }
    if (icount_enabled()) {
        error_setg(errp, "vpmu's lockstep=on replaces -icount; give only one");
        return false;
    }
    if (mttcg) {
        error_setg(errp, "vpmu's lockstep=on cannot use thread=multi");
        return false;
    }

    use_icount = ICOUNT_LOCKSTEP;
    ls.max_cpus = MACHINE(qdev_get_machine())->smp.max_cpus;
    ls.kicked = bitmap_new(ls.max_cpus);
    ls.stopped = bitmap_new(ls.max_cpus);
    qemu_sem_init(&ls.wakeup, 0);
    round_init(ls.max_cpus);
    return true;
}
