/*
 * The ground truth, as the host reads it: query-vpmu and "info vpmu"
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "cpu.h"
#include "hw/pmu/vpmu.h"
#include "monitor/hmp.h"
#include "monitor/monitor.h"
#include "qapi/error.h"
#include "qapi/qapi-commands-vpmu.h"
#include "qemu/timer.h"

static VpmuCounts *new_counts(const PMUCounts *from)
{
    VpmuCounts *counts = g_new0(VpmuCounts, 1);

#define COPY(id, name) counts->name = from->of[id];
    VPMU_QUANTITIES(COPY)
#undef COPY
    return counts;
}

static VpmuEvent *new_event(uint64_t code)
{
    VpmuEvent *event = g_new0(VpmuEvent, 1);

    event->name = g_strdup_printf("r%" PRIx64, code);
    event->event = extract64(code, 0, 8) | extract64(code, 32, 4) << 8;
    event->umask = extract64(code, 8, 8);
    return event;
}

typedef struct Query {
    VpmuCpuInfo *cpu;
    PMUTruth all; /* only for its absent events */
} Query;

static void query_cpu(CPUState *cs, run_on_cpu_data data)
{
    const PMUTruth *truth = &X86_CPU(cs)->vpmu->pmu.truth;
    Query *query = data.host_ptr;

    query->cpu = g_new0(VpmuCpuInfo, 1);
    query->cpu->cpu_index = cs->cpu_index;
    query->cpu->user = new_counts(&truth->tally[PMU_RING_USER]);
    query->cpu->kernel = new_counts(&truth->tally[PMU_RING_KERNEL]);
    query->cpu->counted = new_counts(&truth->counted);
    query->cpu->pmis = truth->pmis;
    query->cpu->msr_writes = truth->msr_writes;
    for (uint32_t i = 0; i < truth->absent_count; i++) {
        pmu_note_absent(&query->all, truth->absent[i]);
    }
}

static VpmuInfo *query_emulated(Error **errp)
{
    VpmuInfo *info = g_new0(VpmuInfo, 1);
    VpmuCpuInfoList **cpus = &info->cpus;
    VpmuEventList **events = &info->absent_events;
    Query query = { 0 };
    CPUState *cs;

    CPU_FOREACH(cs) {
        const VPMUCpu *vcpu = X86_CPU(cs)->vpmu;

        if (vcpu) {
            if (!info->profile) {
                info->profile = g_strdup(vcpu->pmu.profile->name);
                info->counters = vcpu->pmu.counters;
                info->width = vcpu->pmu.width;
                info->models = vpmu_model_properties();
            }
            run_on_cpu(cs, query_cpu, RUN_ON_CPU_HOST_PTR(&query));
            QAPI_LIST_APPEND(cpus, query.cpu);
        }
    }
    if (!info->cpus) {
        error_setg(errp, "No vCPU has an emulated PMU");
        g_free(info);
        return NULL;
    }

    for (uint32_t i = 0; i < query.all.absent_count; i++) {
        QAPI_LIST_APPEND(events, new_event(query.all.absent[i]));
    }
    info->guest_time = qemu_clock_get_ns(QEMU_CLOCK_VIRTUAL);
    return info;
}

static VpmuInfo *query_borrowed(const VPMUBorrowed *pmu)
{
    const VpmuInfo info = {
        .profile = g_strdup(pmu->profile->name),
        .counters = pmu->counters,
        .width = pmu->width,
        .models = g_strdup(""),
        .guest_time = qemu_clock_get_ns(QEMU_CLOCK_VIRTUAL),
    };

    return g_memdup2(&info, sizeof(info));
}

VpmuInfo *qmp_query_vpmu(Error **errp)
{
    return vpmu_borrowed() ? query_borrowed(vpmu_borrowed()) :
                             query_emulated(errp);
}

static void print_row(Monitor *mon, const char *member, uint64_t user,
                      uint64_t kernel, uint64_t counted)
{
    g_autofree char *name = g_strdelimit(g_strdup(member), "_", '-');

    if (!user && !kernel) {
        return;
    }
    monitor_printf(mon, "  %-22s %16" PRIu64 " %16" PRIu64 " %16" PRIu64 "\n",
                   name, user, kernel, counted);
}

static void print_cpu(Monitor *mon, const VpmuCpuInfo *cpu)
{
    monitor_printf(
        mon, "CPU #%" PRId64 ": %" PRIu64 " PMIs, %" PRIu64 " MSR writes\n",
        cpu->cpu_index, cpu->pmis, cpu->msr_writes);
    monitor_printf(mon, "  %-22s %16s %16s %16s\n", "", "user", "kernel",
                   "counted");
#define PRINT(id, name)                                       \
    print_row(mon, #name, cpu->user->name, cpu->kernel->name, \
              cpu->counted->name);
    VPMU_QUANTITIES(PRINT)
#undef PRINT
}

void hmp_info_vpmu(Monitor *mon, const QDict *qdict)
{
    Error *err = NULL;
    VpmuInfo *info = qmp_query_vpmu(&err);

    if (!info) {
        hmp_handle_error(mon, err);
        return;
    }
    monitor_printf(
        mon, "%s: %u general counters of %u bits, guest time %" PRId64 " ns\n",
        info->profile, info->counters, info->width, info->guest_time);
    if (!info->cpus) {
        monitor_printf(mon, "No tallies; " VPMU_BORROWED_NOTE "\n");
    }
    for (VpmuEventList *l = info->absent_events; l; l = l->next) {
        monitor_printf(mon, "Absent event programmed: %s\n", l->value->name);
    }
    for (VpmuCpuInfoList *l = info->cpus; l; l = l->next) {
        print_cpu(mon, l->value);
    }
    qapi_free_VpmuInfo(info);
}
