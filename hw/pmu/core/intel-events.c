/*
 * Skylake's events; any other code is absent
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "hw/pmu/core/intel.h"

#include <glib.h>

static const PMUEvent skylake_events[] = {
    { 0x003c, VPMU_EVENT_MODELLED, "cpu_clk_unhalted.thread_p", Q(CYCLES) },
    { 0x013c, VPMU_EVENT_MODELLED, "cpu_clk_unhalted.ref_xclk", Q(CYCLES) },
    { 0x023c, VPMU_EVENT_MODELLED, "cpu_clk_unhalted.one_thread_active", Q(CYCLES) },
    { 0x0300, VPMU_EVENT_MODELLED, "cpu_clk_unhalted.ref_tsc", Q(CYCLES) },
    { 0x00c0, VPMU_EVENT_EXACT, "inst_retired.any_p", Q(INSTRUCTIONS) },
    { 0x01c0, VPMU_EVENT_EXACT, "inst_retired.prec_dist", Q(INSTRUCTIONS) },
    { 0x81d0, VPMU_EVENT_EXACT, "mem_inst_retired.all_loads", Q(LOADS) },
    { 0x82d0, VPMU_EVENT_EXACT, "mem_inst_retired.all_stores", Q(STORES) },

    { 0x00c4, VPMU_EVENT_EXACT, "br_inst_retired.all_branches", Q(BRANCHES) },
    { 0x01c4, VPMU_EVENT_EXACT, "br_inst_retired.conditional", Q(CONDITIONAL) },
    { 0x02c4, VPMU_EVENT_EXACT, "br_inst_retired.near_call", Q(NEAR_CALLS) },
    { 0x04c4, VPMU_EVENT_EXACT, "br_inst_retired.all_branches_pebs", Q(BRANCHES) },
    { 0x08c4, VPMU_EVENT_EXACT, "br_inst_retired.near_return", Q(NEAR_RETURNS) },
    { 0x10c4, VPMU_EVENT_EXACT, "br_inst_retired.not_taken", Q(NOT_TAKEN) },
    { 0x20c4, VPMU_EVENT_EXACT, "br_inst_retired.near_taken", Q(NEAR_TAKEN) },
    { 0x40c4, VPMU_EVENT_EXACT, "br_inst_retired.far_branch", Q(FAR_BRANCHES) },
    { 0x00c5, VPMU_EVENT_MODELLED, "br_misp_retired.all_branches", Q_MISSED },
    { 0x01c5, VPMU_EVENT_MODELLED, "br_misp_retired.conditional", Q(MISSED_TAKEN) | Q(MISSED_NOT_TAKEN) },
    { 0x02c5, VPMU_EVENT_MODELLED, "br_misp_retired.near_call", Q(MISSED_CALLS) },
    { 0x04c5, VPMU_EVENT_MODELLED, "br_misp_retired.all_branches_pebs", Q_MISSED },
    { 0x20c5, VPMU_EVENT_MODELLED, "br_misp_retired.near_taken", Q_MISSED & ~Q(MISSED_NOT_TAKEN) },

    { 0x0283, VPMU_EVENT_MODELLED, "icache_64b.iftag_miss", Q_CODE },
    { 0x0483, VPMU_EVENT_MODELLED, "icache_64b.iftag_stall", Q(CODE_STALLS) },
    { 0x0151, VPMU_EVENT_MODELLED, "l1d.replacement", Q_DATA },
    { 0x08d1, VPMU_EVENT_MODELLED, "mem_load_retired.l1_miss", Q_LOADS },
    { 0x02d1, VPMU_EVENT_MODELLED, "mem_load_retired.l2_hit", Q(LOADS_FROM_L2) },
    { 0x10d1, VPMU_EVENT_MODELLED, "mem_load_retired.l2_miss", Q_LOADS & Q_L2_MISSES },
    { 0x04d1, VPMU_EVENT_MODELLED, "mem_load_retired.l3_hit", Q(LOADS_FROM_LLC) | Q(LOADS_FROM_PEER) },
    { 0x20d1, VPMU_EVENT_MODELLED, "mem_load_retired.l3_miss", Q(LOADS_FROM_MEMORY) },
    { 0x04d2, VPMU_EVENT_MODELLED, "mem_load_l3_hit_retired.xsnp_hitm", Q(LOADS_FROM_PEER) },

    { 0x2124, VPMU_EVENT_MODELLED, "l2_rqsts.demand_data_rd_miss", Q_LOADS & Q_L2_MISSES },
    { 0x2224, VPMU_EVENT_MODELLED, "l2_rqsts.rfo_miss", Q_STORES & Q_L2_MISSES },
    { 0x2424, VPMU_EVENT_MODELLED, "l2_rqsts.code_rd_miss", Q_CODE & Q_L2_MISSES },
    { 0x2724, VPMU_EVENT_MODELLED, "l2_rqsts.all_demand_miss", Q_DEMAND & Q_L2_MISSES },
    { 0x3824, VPMU_EVENT_MODELLED, "l2_rqsts.pf_miss", Q_PREFETCHES },
    { 0x3f24, VPMU_EVENT_MODELLED, "l2_rqsts.miss", Q_L2_MISSES },
    { 0xc124, VPMU_EVENT_MODELLED, "l2_rqsts.demand_data_rd_hit", Q(LOADS_FROM_L2) },
    { 0xc224, VPMU_EVENT_MODELLED, "l2_rqsts.rfo_hit", Q(STORES_FROM_L2) },
    { 0xc424, VPMU_EVENT_MODELLED, "l2_rqsts.code_rd_hit", Q(CODE_FROM_L2) },
    { 0xe124, VPMU_EVENT_MODELLED, "l2_rqsts.all_demand_data_rd", Q_LOADS },
    { 0xe224, VPMU_EVENT_MODELLED, "l2_rqsts.all_rfo", Q_STORES },
    { 0xe424, VPMU_EVENT_MODELLED, "l2_rqsts.all_code_rd", Q_CODE },
    { 0xe724, VPMU_EVENT_MODELLED, "l2_rqsts.all_demand_references", Q_DEMAND },
    { 0xf824, VPMU_EVENT_MODELLED, "l2_rqsts.all_pf", Q_PREFETCHES },
    { 0xff24, VPMU_EVENT_MODELLED, "l2_rqsts.references", Q_DEMAND | Q_PREFETCHES },
    { 0x1ff1, VPMU_EVENT_MODELLED, "l2_lines_in.all", Q_L2_MISSES },
    { 0x4f2e, VPMU_EVENT_MODELLED, "longest_lat_cache.reference", Q_DEMAND & Q_L2_MISSES },
    { 0x412e, VPMU_EVENT_MODELLED, "longest_lat_cache.miss", Q_DEMAND & Q_FROM_MEMORY },
    /* A register picks from these: see intel.c. */
    { 0x01b7, VPMU_EVENT_MODELLED, "offcore_response_0", Q_L2_MISSES },
    { 0x01bb, VPMU_EVENT_MODELLED, "offcore_response_1", Q_L2_MISSES },

    { 0x0108, VPMU_EVENT_MODELLED, "dtlb_load_misses.miss_causes_a_walk", Q(LOAD_WALKS) },
    { 0x0e08, VPMU_EVENT_MODELLED, "dtlb_load_misses.walk_completed", Q(LOAD_WALKS) },
    { 0x2008, VPMU_EVENT_MODELLED, "dtlb_load_misses.stlb_hit", Q(LOAD_STLB_HITS) },
    { 0x11d0, VPMU_EVENT_MODELLED, "mem_inst_retired.stlb_miss_loads", Q(LOAD_WALKS) },
    { 0x0149, VPMU_EVENT_MODELLED, "dtlb_store_misses.miss_causes_a_walk", Q(STORE_WALKS) },
    { 0x0e49, VPMU_EVENT_MODELLED, "dtlb_store_misses.walk_completed", Q(STORE_WALKS) },
    { 0x2049, VPMU_EVENT_MODELLED, "dtlb_store_misses.stlb_hit", Q(STORE_STLB_HITS) },
    { 0x12d0, VPMU_EVENT_MODELLED, "mem_inst_retired.stlb_miss_stores", Q(STORE_WALKS) },
    { 0x0185, VPMU_EVENT_MODELLED, "itlb_misses.miss_causes_a_walk", Q(CODE_WALKS) },
    { 0x0e85, VPMU_EVENT_MODELLED, "itlb_misses.walk_completed", Q(CODE_WALKS) },
    { 0x2085, VPMU_EVENT_MODELLED, "itlb_misses.stlb_hit", Q(CODE_STLB_HITS) },

    /* Nothing speculates or overlaps, and there are no transactions. */
    { 0x01c3, VPMU_EVENT_ZERO, "machine_clears.count", 0 },
    { 0x02c3, VPMU_EVENT_ZERO, "machine_clears.memory_ordering", 0 },
    { 0x04c3, VPMU_EVENT_ZERO, "machine_clears.smc", 0 },
    { 0x40d1, VPMU_EVENT_ZERO, "mem_load_retired.fb_hit", 0 },
    { 0x01c8, VPMU_EVENT_ZERO, "hle_retired.start", 0 },
    { 0x01c9, VPMU_EVENT_ZERO, "rtm_retired.start", 0 },
};

const PMUProfile pmu_profile_skylake = {
    .name = "skylake",
    .vendor = &pmu_vendor_intel,
    .events = skylake_events,
    .event_count = G_N_ELEMENTS(skylake_events),
    .counters = 8,
};
