/*
 * AMD's events; any other code is absent
 *
 * Linux changes tables at family 17h, and so do we: before it, D1h is a stall
 * instead of a branch.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "hw/pmu/core/amd.h"

#include <glib.h>

static const PMUEvent zen_events[] = {
    { 0x0076, VPMU_EVENT_MODELLED, "ls_not_halted_cyc", Q(CYCLES) },
    { 0x100000120, VPMU_EVENT_MODELLED, "ls_not_halted_p0_cyc.p0_freq_cyc",
      Q(CYCLES) },
    { 0x00c0, VPMU_EVENT_EXACT, "ex_ret_instr", Q(INSTRUCTIONS) },
    { 0x0040, VPMU_EVENT_EXACT, "ls_dc_accesses", Q(LOADS) | Q(STORES) },

    { 0x00c2, VPMU_EVENT_EXACT, "ex_ret_brn", Q(BRANCHES) },
    { 0x00c4, VPMU_EVENT_EXACT, "ex_ret_brn_tkn",
      Q(NEAR_TAKEN) | Q(FAR_BRANCHES) },
    { 0x00c6, VPMU_EVENT_EXACT, "ex_ret_brn_far", Q(FAR_BRANCHES) },
    { 0x00c8, VPMU_EVENT_EXACT, "ex_ret_near_ret", Q(NEAR_RETURNS) },
    { 0x00d1, VPMU_EVENT_EXACT, "ex_ret_cond", Q(CONDITIONAL) },
    { 0x00c3, VPMU_EVENT_MODELLED, "ex_ret_brn_misp", Q_MISSED },
    { 0x00c5, VPMU_EVENT_MODELLED, "ex_ret_brn_tkn_misp",
      Q_MISSED & ~Q(MISSED_NOT_TAKEN) },
    { 0x00c9, VPMU_EVENT_MODELLED, "ex_ret_near_ret_mispred",
      Q(MISSED_RETURNS) },
    { 0x00ca, VPMU_EVENT_MODELLED, "ex_ret_brn_ind_misp",
      Q(MISSED_JUMPS) | Q(MISSED_CALLS) },
    { 0x1000000c7, VPMU_EVENT_MODELLED, "ex_ret_msprd_brnch_instr_dir_msmtch",
      Q(MISSED_TAKEN) | Q(MISSED_NOT_TAKEN) },

    /* Each instruction is fetched by itself. */
    { 0x0080, VPMU_EVENT_MODELLED, "ic_fw32", Q(INSTRUCTIONS) },
    { 0x0081, VPMU_EVENT_MODELLED, "ic_fw32_miss", Q_CODE },
    { 0x0082, VPMU_EVENT_MODELLED, "ic_cache_fill_l2", Q(CODE_FROM_L2) },
    { 0x0083, VPMU_EVENT_MODELLED, "ic_cache_fill_sys",
      Q_BOTH(Q_CODE, Q_L2_MISSES) },
    { 0x00a9, VPMU_EVENT_MODELLED, "de_dis_uop_queue_empty_di0",
      Q(CODE_STALLS) },
    { 0x0287, VPMU_EVENT_MODELLED, "ic_fetch_stall.ic_stall_dq_empty",
      Q(CODE_STALLS) },
    { 0x0187, VPMU_EVENT_MODELLED, "ic_fetch_stall.ic_stall_back_pressure",
      Q(DATA_STALLS) },
    { 0x0143, VPMU_EVENT_MODELLED, "ls_dmnd_fills_from_sys.lcl_l2",
      Q_BOTH(Q_DATA, Q_L2_HITS) },
    { 0x0243, VPMU_EVENT_MODELLED, "ls_dmnd_fills_from_sys.int_cache",
      Q_BOTH(Q_DATA, Q_L2_MISSES) & ~Q_FROM_MEMORY },
    { 0x0843, VPMU_EVENT_MODELLED, "ls_dmnd_fills_from_sys.mem_io_local",
      Q_BOTH(Q_DATA, Q_FROM_MEMORY) },
    { 0xff43, VPMU_EVENT_MODELLED, "ls_dmnd_fills_from_sys.all", Q_DATA },
    { 0x1060, VPMU_EVENT_MODELLED, "l2_request_g1.cacheable_ic_read", Q_CODE },
    { 0xc860, VPMU_EVENT_MODELLED, "l2_request_g1.data_cache_misses", Q_DATA },
    { 0xe860, VPMU_EVENT_MODELLED, "l2_request_g1.data_reads", Q_DATA },
    { 0xf960, VPMU_EVENT_MODELLED, "l2_request_g1.all_no_prefetch", Q_DEMAND },
    { 0xff60, VPMU_EVENT_MODELLED, "l2_request_g1.all",
      Q_DEMAND | Q_PREFETCHES },
    { 0xff71, VPMU_EVENT_MODELLED, "l2_pf_miss_l2_hit_l3",
      Q(PREFETCHES_FROM_LLC) },
    { 0xff72, VPMU_EVENT_MODELLED, "l2_pf_miss_l2_l3",
      Q(PREFETCHES_FROM_MEMORY) },
    { 0x0164, VPMU_EVENT_MODELLED, "l2_cache_req_stat.ic_fill_miss",
      Q_BOTH(Q_CODE, Q_L2_MISSES) },
    { 0x0764, VPMU_EVENT_MODELLED, "l2_cache_req_stat.ic_access_in_l2",
      Q_CODE },
    { 0x0864, VPMU_EVENT_MODELLED, "l2_cache_req_stat.ls_rd_blk_c",
      Q_BOTH(Q_DATA, Q_L2_MISSES) },
    { 0x0964, VPMU_EVENT_MODELLED, "l2_cache_req_stat.ic_dc_miss_in_l2",
      Q_BOTH(Q_DEMAND, Q_L2_MISSES) },
    { 0x0664, VPMU_EVENT_MODELLED, "l2_cache_req_stat.ic_hit_in_l2",
      Q(CODE_FROM_L2) },
    { 0xf064, VPMU_EVENT_MODELLED, "l2_cache_req_stat.dc_hit_in_l2",
      Q_BOTH(Q_DATA, Q_L2_HITS) },
    { 0xf664, VPMU_EVENT_MODELLED, "l2_cache_req_stat.ic_dc_hit_in_l2",
      Q_L2_HITS },

    { 0xff45, VPMU_EVENT_MODELLED, "ls_l1_d_tlb_miss.all",
      Q_DATA_STLB_HITS | Q_DATA_WALKS },
    { 0x0f45, VPMU_EVENT_MODELLED, "ls_l1_d_tlb_miss.l2_hit",
      Q_DATA_STLB_HITS },
    { 0xf045, VPMU_EVENT_MODELLED, "ls_l1_d_tlb_miss.l2_miss", Q_DATA_WALKS },
    { 0x0084, VPMU_EVENT_MODELLED, "bp_l1_tlb_miss_l2_tlb_hit",
      Q(CODE_STLB_HITS) },
    { 0x0f85, VPMU_EVENT_MODELLED, "bp_l1_tlb_miss_l2_tlb_miss.all_sizes",
      Q(CODE_WALKS) },
    { 0xff85, VPMU_EVENT_MODELLED, "bp_l1_tlb_miss_l2_tlb_miss",
      Q(CODE_WALKS) },

    /* Nothing speculates, and only what the L2 cache lacks is prefetched. */
    { 0x0425, VPMU_EVENT_ZERO, "ls_locks.spec_lock_lo_spec", 0 },
    { 0x0825, VPMU_EVENT_ZERO, "ls_locks.spec_lock_hi_spec", 0 },
    { 0x00c7, VPMU_EVENT_ZERO, "ex_ret_brn_resync", 0 },
    { 0xff70, VPMU_EVENT_ZERO, "l2_pf_hit_l2", 0 },
    { 0xff5a, VPMU_EVENT_ZERO, "ls_hw_pf_dc_fills.all", 0 },
};

static const PMUEvent k8_events[] = {
    { 0x0076, VPMU_EVENT_MODELLED, "cpu_clk_unhalted", Q(CYCLES) },
    { 0x00c0, VPMU_EVENT_EXACT, "retired_instructions", Q(INSTRUCTIONS) },
    { 0x0040, VPMU_EVENT_EXACT, "data_cache_accesses", Q(LOADS) | Q(STORES) },

    { 0x00c2, VPMU_EVENT_EXACT, "retired_branch_instructions", Q(BRANCHES) },
    { 0x00c4, VPMU_EVENT_EXACT, "retired_taken_branch_instructions",
      Q(NEAR_TAKEN) | Q(FAR_BRANCHES) },
    { 0x00c6, VPMU_EVENT_EXACT, "retired_far_control_transfers",
      Q(FAR_BRANCHES) },
    { 0x00c8, VPMU_EVENT_EXACT, "retired_near_returns", Q(NEAR_RETURNS) },
    { 0x00c3, VPMU_EVENT_MODELLED, "retired_mispredicted_branch_instructions",
      Q_MISSED },
    { 0x00c9, VPMU_EVENT_MODELLED, "retired_near_returns_mispredicted",
      Q(MISSED_RETURNS) },

    { 0x0080, VPMU_EVENT_MODELLED, "instruction_cache_fetches",
      Q(INSTRUCTIONS) },
    { 0x0081, VPMU_EVENT_MODELLED, "instruction_cache_misses", Q_CODE },
    { 0x0141, VPMU_EVENT_MODELLED, "data_cache_misses", Q_DATA },
    { 0x037d, VPMU_EVENT_MODELLED, "requests_to_l2.instructions_and_data",
      Q_DEMAND },
    { 0x037e, VPMU_EVENT_MODELLED, "l2_cache_miss.instructions_and_data",
      Q_BOTH(Q_DEMAND, Q_L2_MISSES) },
    /* The third bit adds page walks, which pass no cache here. */
    { 0x077d, VPMU_EVENT_MODELLED, "requests_to_l2.all_demand", Q_DEMAND },
    { 0x077e, VPMU_EVENT_MODELLED, "l2_cache_miss.all_demand",
      Q_BOTH(Q_DEMAND, Q_L2_MISSES) },
    { 0x017f, VPMU_EVENT_MODELLED, "l2_fill_writeback.fills", Q_L2_MISSES },
    { 0x0267, VPMU_EVENT_MODELLED, "data_prefetches.attempted", Q_PREFETCHES },
    { 0xb8e9, VPMU_EVENT_MODELLED, "cpu_requests_to_memory.all",
      Q_FROM_MEMORY },
    { 0x0746, VPMU_EVENT_MODELLED, "l1_dtlb_and_l2_dtlb_miss", Q_DATA_WALKS },
    { 0x0385, VPMU_EVENT_MODELLED, "l1_itlb_miss_and_l2_itlb_miss",
      Q(CODE_WALKS) },
    { 0x00d0, VPMU_EVENT_MODELLED, "decoder_empty", Q(CODE_STALLS) },
    { 0x00d1, VPMU_EVENT_MODELLED, "dispatch_stalls", Q(DATA_STALLS) },

    /* PREFETCH does nothing, nothing is cancelled, and all memory is local. */
    { 0x014b, VPMU_EVENT_ZERO, "prefetch_instructions_dispatched.load", 0 },
    { 0x0167, VPMU_EVENT_ZERO, "data_prefetches.cancelled", 0 },
    { 0x98e9, VPMU_EVENT_ZERO, "cpu_requests_to_memory.remote", 0 },
};

const PMUProfile pmu_profile_zen = {
    .name = "zen",
    .vendor = &pmu_vendor_amd_v2,
    .events = zen_events,
    .event_count = G_N_ELEMENTS(zen_events),
    .counters = 6,
};

const PMUProfile pmu_profile_k8 = {
    .name = "k8",
    .vendor = &pmu_vendor_amd,
    .events = k8_events,
    .event_count = G_N_ELEMENTS(k8_events),
    .counters = 4,
};
