/*
 * Predicting and recording branches in translated code
 *
 * Part of target/i386/tcg/translate.c.  All of this comes after whatever in the
 * branch can fault, so none of it has to be undone.  The predictor's code has
 * no branch of its own, for the host would mispredict just where the guest
 * does.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#define VCPU_OFFSET(member) offsetof(VPMUCpu, member)

typedef struct Branch {
    TCGv_ptr vcpu;
    TCGv_i32 missed; /* 0 or 1 */
} Branch;

static Branch branch_begin(void)
{
    Branch b = { tcg_temp_new_ptr(), tcg_constant_i32(0) };

    tcg_gen_ld_ptr(b.vcpu, tcg_env,
                   offsetof(X86CPU, vpmu) - offsetof(X86CPU, env));
    return b;
}

static TCGv_i32 branch_load(const Branch *b, ptrdiff_t offset)
{
    TCGv_i32 value = tcg_temp_new_i32();

    tcg_gen_ld_i32(value, b->vcpu, offset);
    return value;
}

/* Add an array's offset to this to reach its element @index % @count. */
static TCGv_ptr branch_element(const Branch *b, TCGv_i32 index, uint32_t count,
                               MemOp size)
{
    TCGv_i64 offset = tcg_temp_new_i64();
    TCGv_ptr base = tcg_temp_new_ptr();

    tcg_gen_extu_i32_i64(offset, index);
    tcg_gen_andi_i64(offset, offset, count - 1);
    tcg_gen_shli_i64(offset, offset, size);
    tcg_gen_trunc_i64_ptr(base, offset);
    tcg_gen_add_ptr(base, base, b->vcpu);
    return base;
}

/* A block runs at any virtual address, so this goes by the physical one. */
static uint32_t branch_hash(DisasContext *s)
{
    uint64_t addr =
        tb_page_addr0(s->base.tb) + (s->base.pc_next - s->base.pc_first);

    return addr * UINT64_C(0x9e3779b97f4a7c15) >> 40;
}

static void gen_count_miss(const Branch *b, TallySide side)
{
    gen_tally_side_add(side, b->missed);
    if (vpmu_options()->detailed) {
        TCGv_i64 penalty = tcg_temp_new_i64();
        TCGv_i64 budget = gen_tally_test(0, NULL);

        tcg_gen_extu_i32_i64(penalty, b->missed);
        tcg_gen_muli_i64(penalty, penalty, TIMING_MISPREDICTION * TALLY_CYCLE);
        tcg_gen_sub_i64(budget, budget, penalty);
        gen_tally_commit(budget);
    }
}

static void gen_predict_direction(DisasContext *s, Branch *b, bool taken)
{
    TCGv_i32 history = branch_load(b, VCPU_OFFSET(predictor.history));
    TCGv_i32 counter = tcg_temp_new_i32();
    TCGv_ptr base;

    tcg_gen_xori_i32(counter, history, branch_hash(s));
    base = branch_element(b, counter, vpmu_options()->predictor, MO_8);
    tcg_gen_add_i32(history, history, history);
    tcg_gen_addi_i32(history, history, taken);
    tcg_gen_st_i32(history, b->vcpu, VCPU_OFFSET(predictor.history));

    b->missed = tcg_temp_new_i32();
    tcg_gen_ld8u_i32(counter, base, VCPU_OFFSET(predictor.counters));
    tcg_gen_extract_i32(b->missed, counter, 1, 1);
    tcg_gen_xori_i32(b->missed, b->missed, taken);
    if (taken) {
        tcg_gen_add_i32(counter, counter, counter);
        tcg_gen_addi_i32(counter, counter, 1);
        tcg_gen_andi_i32(counter, counter, 7);
    } else {
        tcg_gen_shri_i32(counter, counter, 1);
    }
    tcg_gen_st8_i32(counter, base, VCPU_OFFSET(predictor.counters));
    gen_count_miss(b, taken ? TALLY_SIDE_MISSED_TAKEN :
                              TALLY_SIDE_MISSED_NOT_TAKEN);
}

static void gen_compare_target(Branch *b, TCGv_ptr base, ptrdiff_t offset,
                               TCGv target, TallySide side)
{
    TCGv predicted = tcg_temp_new();

    b->missed = tcg_temp_new_i32();
    tcg_gen_ld_tl(predicted, base, offset);
    tcg_gen_setcond_tl(TCG_COND_NE, predicted, predicted, target);
    tcg_gen_trunc_tl_i32(b->missed, predicted);
    gen_count_miss(b, side);
}

static void gen_predict_target(DisasContext *s, Branch *b, TCGv target,
                               TallySide side)
{
    TCGv_i32 index = branch_load(b, VCPU_OFFSET(predictor.history));
    TCGv_ptr base;

    tcg_gen_andi_i32(index, index, PREDICTOR_TARGET_HISTORY);
    tcg_gen_xori_i32(index, index, branch_hash(s));
    base = branch_element(b, index, PREDICTOR_TARGETS, MO_64);
    gen_compare_target(b, base, VCPU_OFFSET(predictor.targets), target, side);
    tcg_gen_st_tl(target, base, VCPU_OFFSET(predictor.targets));
}

/*
 * Move the return stack by @step; returns the entry that is pushed or popped.
 */
static TCGv_ptr gen_move_returns(const Branch *b, int step)
{
    TCGv_i32 before = branch_load(b, VCPU_OFFSET(predictor.depth));
    TCGv_i32 after = tcg_temp_new_i32();

    tcg_gen_addi_i32(after, before, step);
    tcg_gen_st_i32(after, b->vcpu, VCPU_OFFSET(predictor.depth));
    return branch_element(b, step > 0 ? before : after,
                          vpmu_options()->return_stack, MO_64);
}

/* What lbr_branch() does to push, with the misprediction too. */
static void gen_push_record(DisasContext *s, const Branch *b, TCGv target)
{
    TCGv_i32 top = branch_load(b, VCPU_OFFSET(pmu.lbr.top));
    TCGv_i64 now = tcg_temp_new_i64(), info = tcg_temp_new_i64();
    TCGv_ptr base;

    tcg_gen_addi_i32(top, top, 1);
    tcg_gen_andi_i32(top, top, LBR_ENTRIES - 1);
    tcg_gen_st_i32(top, b->vcpu, VCPU_OFFSET(pmu.lbr.top));
    base = branch_element(b, top, LBR_ENTRIES, MO_64);
    tcg_gen_st_tl(eip_cur_tl(s), base, VCPU_OFFSET(pmu.lbr.from));
    tcg_gen_st_tl(target, base, VCPU_OFFSET(pmu.lbr.to));

    tcg_gen_ld_i64(now, tcg_env, TALLY_OFFSET(origin));
    tcg_gen_ld16s_i64(info, tcg_env, TALLY_OFFSET(budget));
    tcg_gen_sub_i64(now, now, info);
    tcg_gen_ld_i64(info, b->vcpu, VCPU_OFFSET(pmu.lbr.last_cycle));
    tcg_gen_st_i64(now, b->vcpu, VCPU_OFFSET(pmu.lbr.last_cycle));
    tcg_gen_sub_i64(info, now, info);
    tcg_gen_umin_i64(info, info, tcg_constant_i64(LBR_INFO_MAX_CYCLES));

    tcg_gen_extu_i32_i64(now, b->missed);
    tcg_gen_shli_i64(now, now, LBR_INFO_MISSED_BIT);
    tcg_gen_or_i64(info, info, now);
    tcg_gen_st_i64(info, base, VCPU_OFFSET(pmu.lbr.info));
}

static void gen_record(DisasContext *s, const Branch *b, LBRKind kind,
                       TCGv target)
{
    TCGLabel *not_pushed = gen_new_label(), *done = gen_new_label();
    TCGv_i32 action = tcg_temp_new_i32();

    tcg_gen_ld8u_i32(action, b->vcpu,
                     VCPU_OFFSET(pmu.lbr.action) +
                         (CPL(s) == 0) * LBR_KIND_COUNT + kind);
    tcg_gen_brcondi_i32(TCG_COND_NE, action, LBR_PUSH, not_pushed);
    gen_push_record(s, b, target);
    if (kind == LBR_RETURN) {
        tcg_gen_br(done);
    }
    gen_set_label(not_pushed);
    if (kind == LBR_RETURN) {
        tcg_gen_brcondi_i32(TCG_COND_EQ, action, LBR_IGNORE, done);
        gen_helper_tally_record(tcg_env, tcg_constant_i32(kind), eip_cur_tl(s));
        gen_set_label(done);
    }
}

static TCGv relative_target(DisasContext *s, target_long diff)
{
    TCGv target = tcg_temp_new();

    tcg_gen_addi_tl(target, eip_next_tl(s), diff);
    tcg_gen_ext_tl(target, target, CODE64(s) ? MO_64 : s->dflag);
    return target;
}

static void tally_gen_conditional(DisasContext *s, bool taken, target_long diff)
{
    if (TALLY(s) && !taken) {
        gen_tally_side(TALLY_SIDE_NOT_TAKEN);
    }
    if (TALLY_MODELS(s, PMU_MODEL_PREDICTOR)) {
        Branch b = branch_begin();

        gen_predict_direction(s, &b, taken);
        if (taken && TALLY_MODELS(s, PMU_MODEL_RECORDS)) {
            gen_record(s, &b, LBR_CONDITIONAL, relative_target(s, diff));
        }
    }
}

static LBRKind near_kind(const X86DecodedInsn *decode)
{
    X86GenFunc gen = decode->e.gen;

    if (gen == gen_CALL) {
        return decode->immediate ? LBR_CALL : LBR_CALL_NEXT;
    }
    return gen == gen_CALL_m ? LBR_INDIRECT_CALL :
           gen == gen_JMP_m  ? LBR_INDIRECT_JUMP :
           gen == gen_JMP    ? LBR_JUMP :
                               LBR_RETURN;
}

/* A near jump, call or return; an indirect one has its target in T0. */
static void tally_gen_near(DisasContext *s, const X86DecodedInsn *decode)
{
    LBRKind kind = near_kind(decode);
    TCGv target = s->T0;
    Branch b;

    if (!TALLY_MODELS(s, PMU_MODEL_PREDICTOR)) {
        return;
    }
    b = branch_begin();
    if (kind == LBR_RETURN) {
        gen_compare_target(&b, gen_move_returns(&b, -1),
                           VCPU_OFFSET(predictor.returns), target,
                           TALLY_SIDE_MISSED_RETURN);
    } else if (kind == LBR_INDIRECT_CALL) {
        gen_predict_target(s, &b, target, TALLY_SIDE_MISSED_CALL);
    } else if (kind == LBR_INDIRECT_JUMP) {
        gen_predict_target(s, &b, target, TALLY_SIDE_MISSED_JUMP);
    } else {
        target = relative_target(s, decode->immediate);
    }

    if (kind == LBR_CALL || kind == LBR_INDIRECT_CALL) {
        tcg_gen_st_tl(eip_next_tl(s), gen_move_returns(&b, 1),
                      VCPU_OFFSET(predictor.returns));
    }
    if (TALLY_MODELS(s, PMU_MODEL_RECORDS)) {
        gen_record(s, &b, kind, target);
    }
}
