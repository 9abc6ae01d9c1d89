/*
 * Counting in translated code: what each x86 instruction is charged
 *
 * Part of target/i386/tcg/translate.c.  See tally.h for the scheme, and
 * docs/device.md for the rules that this implements.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "hw/pmu/model/timing.h"

#define TALLY_CYCLE  TALLY_ONE(TALLY_CYCLES)
#define TALLY_LOAD   TALLY_ONE(TALLY_LOADS)
#define TALLY_STORE  TALLY_ONE(TALLY_STORES)
#define TALLY_BRANCH TALLY_ONE(TALLY_BRANCHES)

#define TALLY_OFFSET(member) \
    (offsetof(X86CPU, parent_obj.neg.tally.member) - offsetof(X86CPU, env))

/* The VEX exception class of the gathers. */
#define VEX_CLASS_GATHER 12

static void gen_tally_side_add(TallySide side, TCGv_i32 amount)
{
    ptrdiff_t offset = TALLY_OFFSET(side) + side * sizeof(uint16_t);
    TCGv_i32 count = tcg_temp_new_i32();

    tcg_gen_ld16u_i32(count, tcg_env, offset);
    tcg_gen_add_i32(count, count, amount);
    tcg_gen_st16_i32(count, tcg_env, offset);
}

static void gen_tally_side(TallySide side)
{
    gen_tally_side_add(side, tcg_constant_i32(1));
}

/* Returns the budget less @charge; goes to @refused, if given, on a guard. */
static TCGv_i64 gen_tally_test(uint64_t charge, TCGLabel *refused)
{
    TCGv_i64 budget = tcg_temp_new_i64();

    tcg_gen_ld_i64(budget, tcg_env, TALLY_OFFSET(budget));
    tcg_gen_subi_i64(budget, budget, charge);
    if (refused) {
        TCGv_i64 guards = tcg_temp_new_i64();

        tcg_gen_ld_i64(guards, tcg_env, TALLY_OFFSET(guards));
        tcg_gen_brcond_i64(TCG_COND_TSTNE, budget, guards, refused);
    }
    return budget;
}

static void gen_tally_commit(TCGv_i64 budget)
{
    tcg_gen_st_i64(budget, tcg_env, TALLY_OFFSET(budget));
}

/* The memory operands that only a helper touches. */
static uint64_t tally_helper_accesses(const void *helper)
{
    static const struct {
        const void *helper;
        uint64_t accesses;
    } helpers[] = {
        { helper_bndldx32, TALLY_LOAD },
        { helper_bndldx64, TALLY_LOAD },
        { helper_bndstx32, TALLY_STORE },
        { helper_bndstx64, TALLY_STORE },
        { helper_boundl, TALLY_LOAD },
        { helper_boundw, TALLY_LOAD },
        { helper_fbld_ST0, TALLY_LOAD },
        { helper_fbst_ST0, TALLY_STORE },
        { helper_fldenv, TALLY_LOAD },
        { helper_fldt_ST0, TALLY_LOAD },
        { helper_frstor, TALLY_LOAD },
        { helper_fsave, TALLY_STORE },
        { helper_fstenv, TALLY_STORE },
        { helper_fstt_ST0, TALLY_STORE },
        { helper_fxrstor, TALLY_LOAD },
        { helper_fxsave, TALLY_STORE },
        { helper_iret_protected, TALLY_LOAD },
        { helper_iret_real, TALLY_LOAD },
        { helper_lcall_protected, TALLY_STORE },
        { helper_lcall_real, TALLY_STORE },
        { helper_ld_i128, TALLY_LOAD },
        { helper_lret_protected, TALLY_LOAD },
        { helper_maskmov_mmx, TALLY_STORE },
        { helper_maskmov_xmm, TALLY_STORE },
        { helper_st_i128, TALLY_STORE },
        { helper_vpmaskmovd_st_xmm, TALLY_STORE },
        { helper_vpmaskmovd_st_ymm, TALLY_STORE },
        { helper_vpmaskmovq_st_xmm, TALLY_STORE },
        { helper_vpmaskmovq_st_ymm, TALLY_STORE },
        { helper_xrstor, TALLY_LOAD },
        { helper_xsave, TALLY_STORE },
        { helper_xsaveopt, TALLY_STORE },
    };

    for (size_t i = 0; i < ARRAY_SIZE(helpers); i++) {
        if (helpers[i].helper == helper) {
            return helpers[i].accesses;
        }
    }
    return 0;
}

/*
 * Whether the code emitted so far for this instruction loads or stores.  How
 * many accesses TCG makes of it is TCG's business.
 */
static uint64_t tally_accesses(DisasContext *s)
{
    uint64_t accesses = 0;

    if (s->prefix & PREFIX_LOCK) {
        return TALLY_LOAD | TALLY_STORE;
    }
    for (TCGOp *op = s->base.insn_start; op; op = QTAILQ_NEXT(op, link)) {
        switch (op->opc) {
        case INDEX_op_qemu_ld_i32:
        case INDEX_op_qemu_ld_i64:
        case INDEX_op_qemu_ld_i128:
            accesses |= TALLY_LOAD;
            break;
        case INDEX_op_qemu_st8_i32:
        case INDEX_op_qemu_st_i32:
        case INDEX_op_qemu_st_i64:
        case INDEX_op_qemu_st_i128:
            accesses |= TALLY_STORE;
            break;
        case INDEX_op_call:
            accesses |= tally_helper_accesses(tcg_call_func(op));
            break;
        default:
            break;
        }
    }
    return accesses;
}

/* Returns false if @gen is not that of a branch. */
static bool tally_branch_kind(X86GenFunc gen, TallySide *side)
{
    static const struct {
        X86GenFunc gen;
        TallySide side;
    } branches[] = {
        { gen_Jcc, TALLY_SIDE_NONE },     { gen_JCXZ, TALLY_SIDE_NONE },
        { gen_LOOP, TALLY_SIDE_NONE },    { gen_LOOPE, TALLY_SIDE_NONE },
        { gen_LOOPNE, TALLY_SIDE_NONE },  { gen_JMP, TALLY_SIDE_JUMP },
        { gen_JMP_m, TALLY_SIDE_JUMP },   { gen_CALL, TALLY_SIDE_CALL },
        { gen_CALL_m, TALLY_SIDE_CALL },  { gen_RET, TALLY_SIDE_RETURN },
        { gen_CALLF, TALLY_SIDE_FAR },    { gen_CALLF_m, TALLY_SIDE_FAR },
        { gen_JMPF, TALLY_SIDE_FAR },     { gen_JMPF_m, TALLY_SIDE_FAR },
        { gen_RETF, TALLY_SIDE_FAR },     { gen_IRET, TALLY_SIDE_FAR },
        { gen_SYSCALL, TALLY_SIDE_FAR },  { gen_SYSRET, TALLY_SIDE_FAR },
        { gen_SYSENTER, TALLY_SIDE_FAR }, { gen_SYSEXIT, TALLY_SIDE_FAR },
        { gen_INT1, TALLY_SIDE_FAR },
    };

    for (size_t i = 0; i < ARRAY_SIZE(branches); i++) {
        if (branches[i].gen == gen) {
            *side = branches[i].side;
            return true;
        }
    }
    return false;
}

/*
 * A PMI can come at any instruction, and leaves a block that ends there and one
 * that begins there.  So that long runs of code are not translated over and
 * over, end them at the same places wherever they began.
 */
static void tally_limit_length(DisasContext *s)
{
    const int long_block = 32;
    const target_ulong stretch = 256;

    if (s->base.is_jmp == DISAS_NEXT && s->base.num_insns >= long_block &&
        (s->base.pc_next ^ s->pc) >= stretch) {
        s->base.is_jmp = DISAS_TOO_MANY;
    }
}

/*
 * Add the instruction just emitted to the block's charge, all but its first
 * cycle: that one is charged even if it could not be decoded.
 */
static void tally_insn(DisasContext *s, const X86DecodedInsn *decode)
{
    bool is_gather = decode->e.vex_class == VEX_CLASS_GATHER;

    s->tally_charge += is_gather ? TALLY_LOAD : tally_accesses(s);

    if (decode->e.gen == gen_PAUSE) {
        s->tally_charge += (TALLY_PAUSE_CYCLES - 1) * TALLY_CYCLE;
        s->tally_side = TALLY_SIDE_PAUSE;
    } else if (s->base.is_jmp != DISAS_NEXT &&
               tally_branch_kind(decode->e.gen, &s->tally_side)) {
        s->tally_charge += TALLY_BRANCH;
    }
    tally_limit_length(s);
}

/* Fetch the line that holds @pc, where EIP is that of the address @pc_save. */
static void gen_tally_fetch(DisasContext *s, target_ulong pc,
                            target_ulong pc_save)
{
    size_t slot =
        MEMORY_FETCH * MEMORY_RECENT + pc / MEMORY_LINE % MEMORY_RECENT;
    TCGv line = tcg_temp_new(), recent = tcg_temp_new();
    TCGv_ptr table = tcg_temp_new_ptr();
    TCGLabel *done = gen_new_label();

    gen_relative_eip(s, line, s->cs_base + (pc | (MEMORY_LINE - 1)), pc_save);
    tcg_gen_ext_tl(line, line, CODE64(s) ? MO_64 : MO_32);
    tcg_gen_ld_ptr(table, tcg_env, TALLY_OFFSET(recent));
    tcg_gen_ld_tl(recent, table, slot * sizeof(uint64_t));
    tcg_gen_brcond_tl(TCG_COND_EQ, line, recent, done);
    gen_helper_tally_fetch(tcg_env, line, tcg_constant_i32(s->mem_index));
    gen_set_label(done);
}

/*
 * What the models need before and after the instruction just emitted, now that
 * its length is known.  When it began, EIP was that of @pc_save.
 */
static void tally_model_insn(DisasContext *s, target_ulong pc_save)
{
    target_ulong first = s->base.pc_next, last = s->pc - 1;
    TCGv from = NULL;

    tcg_ctx->emit_before_op = QTAILQ_NEXT(s->tally_unwindable, link);
    if (TALLY_MODELS(s, PMU_MODEL_MEMORY)) {
        if (first == s->base.pc_first || first % MEMORY_LINE == 0) {
            gen_tally_fetch(s, first, pc_save);
        }
        if ((first ^ last) >= MEMORY_LINE) {
            gen_tally_fetch(s, last, pc_save);
        }
    }
    if (TALLY_MODELS(s, PMU_MODEL_RECORDS) && s->tally_side == TALLY_SIDE_FAR) {
        from = tcg_temp_new();
        gen_relative_eip(s, from, first, pc_save);
    }
    tcg_ctx->emit_before_op = NULL;

    if (from) {
        gen_helper_tally_record(tcg_env, tcg_constant_i32(LBR_FAR), from);
    }
}

/* tcg_out_charge() takes this at the head of the block. */
static void tally_tb_stop(DisasContext *s)
{
    s->base.tb->tally_charge = s->tally_charge;
    s->base.tb->tally_side = s->tally_side;
}

/* Below this many iterations, a call costs more than it saves. */
#define REP_BULK_MIN 8

/*
 * A repeated string instruction.  The block's charge covers one iteration as
 * if it retired the instruction.  Each further one is charged before it starts,
 * so that a fault refunds exactly the iteration that it hit.
 */
static void tally_gen_rep(DisasContext *s, MemOp ot, TCGv dshift,
                          void (*fn)(DisasContext *s, MemOp ot, TCGv dshift),
                          bool is_repz_nz)
{
    TCGLabel *loop = gen_new_label();
    TCGLabel *suspend = gen_new_label();
    TCGLabel *empty = gen_new_label();
    TCGLabel *done = gen_new_label();
    bool had_rf = s->flags & HF_RF_MASK;
    bool can_loop = !(tb_cflags(s->base.tb) &
                      (CF_USE_ICOUNT | CF_SINGLE_STEP | CF_NOIRQ)) &&
                    !(s->flags & (HF_TF_MASK | HF_INHIBIT_IRQ_MASK));
    uint64_t accesses;

    /* RF stays set between iterations: gen_eob() must not clear it. */
    s->flags &= ~HF_RF_MASK;

    /* A fault finds CC_OP in memory, whichever iteration last set it. */
    gen_update_cc_op(s);
    tcg_set_insn_start_param(s->base.insn_start, 1, CC_OP_DYNAMIC);
    s->tally_unwindable = tcg_last_op();

    gen_op_jz_ecx(s, empty);

    if (can_loop && s->aflag == MO_64 && s->override < 0 &&
        (fn == gen_movs || fn == gen_stos)) {
        tcg_gen_brcondi_tl(TCG_COND_LTU, cpu_regs[R_ECX], REP_BULK_MIN, loop);
        gen_helper_rep_bulk(tcg_env, tcg_constant_i32(ot),
                            tcg_constant_i32(fn == gen_movs));
    }

    gen_set_label(loop);
    fn(s, ot, dshift);
    accesses = tally_accesses(s);
    gen_op_add_reg_im(s, s->aflag, R_ECX, -1);
    gen_update_cc_op(s);
    if (is_repz_nz) {
        gen_jcc_noeob(s, JCC_Z << 1 | !(s->prefix & PREFIX_REPNZ), done);
    }
    gen_op_jz_ecx(s, done);

    gen_tally_side(TALLY_SIDE_REPEAT);
    if (can_loop) {
        gen_tally_commit(gen_tally_test(TALLY_CYCLE + accesses, suspend));
        tcg_gen_br(loop);
    }

    gen_set_label(suspend);
    if (!had_rf) {
        gen_set_eflags(s, RF_MASK);
    }
    gen_jmp_rel_csize(s, -cur_insn_len(s), 0);

    gen_set_label(empty);
    gen_tally_commit(gen_tally_test(-accesses, NULL));

    gen_set_label(done);
    set_cc_op(s, CC_OP_DYNAMIC);
    if (had_rf) {
        gen_reset_eflags(s, RF_MASK);
    }
    gen_jmp_rel_csize(s, 0, 1);
}
