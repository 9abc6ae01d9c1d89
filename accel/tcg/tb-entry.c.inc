/*
 * The host code by which one block gets to the next
 *
 * Part of tcg/i386/tcg-target.c.inc.  Between blocks no register is live, so a
 * jump passes the host address of the guest code that it wants in RAX, and the
 * mode in RDX.  A block has three entries, each of which runs into the next:
 *
 *   check_mode      from the jump cache
 *   check_host_pc   from a linked jump in another page
 *   tc.ptr          from a linked jump in the same page, and from C
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#define OPC_INT3 0xcc

#define TALLY_AT(member)                                        \
    ((intptr_t)offsetof(CPUNegativeOffsetState, tally.member) - \
     (intptr_t)sizeof(CPUNegativeOffsetState))

/* Not tcg_out_call(): every thread would inherit its pool's memory. */
static void tcg_out_tb_cache_miss(TCGContext *s)
{
    tb_cache_miss = tcg_splitwx_to_rx(s->code_ptr);
    tcg_out_mov(s, TCG_TYPE_PTR, tcg_target_call_iarg_regs[0], TCG_AREG0);
    tcg_out_movi(s, TCG_TYPE_PTR, TCG_REG_RAX, (uintptr_t)helper_lookup_tb_ptr);
    tcg_out_modrm(s, OPC_GRP5, EXT5_CALLN_Ev, TCG_REG_RAX);
    tcg_out_modrm(s, OPC_GRP5, EXT5_JMPN_Ev, TCG_REG_RAX);
}

static void tcg_out_jne_back(TCGContext *s, const tcg_insn_unit *target)
{
    tcg_out8(s, OPC_JCC_short + JCC_JNE);
    tcg_out8(s, target - (s->code_ptr + 1));
}

/* Always 15 bytes. */
static void tcg_out_check(TCGContext *s, TCGReg reg, uint64_t expected,
                          const tcg_insn_unit *otherwise)
{
    tcg_out_opc(s, OPC_MOVL_Iv + P_REXW + TCG_REG_RDI, 0, TCG_REG_RDI, 0);
    tcg_out64(s, expected);
    tgen_arithr(s, ARITH_CMP + P_REXW, reg, TCG_REG_RDI);
    tcg_out_jne_back(s, otherwise);
}

/* See tally.h.  If the block is refused, tally_refund() undoes this. */
static void tcg_out_charge(TCGContext *s, const TranslationBlock *tb,
                           const tcg_insn_unit *refused)
{
    tcg_out_movi(s, TCG_TYPE_I64, TCG_REG_RAX, -tb->tally_charge);
    tcg_out_modrm_offset(s, OPC_ADD_GvEv + P_REXW, TCG_REG_RAX, TCG_AREG0,
                         TALLY_AT(budget));
    tcg_out_st(s, TCG_TYPE_I64, TCG_REG_RAX, TCG_AREG0, TALLY_AT(budget));
    if (tb->tally_side != TALLY_SIDE_NONE) {
        tcg_out_modrm_offset(s, OPC_GRP5 + P_DATA16, EXT5_INC_Ev, TCG_AREG0,
                             TALLY_AT(side) +
                                 tb->tally_side * sizeof(uint16_t));
    }
    if (!(tb->cflags & CF_NOIRQ)) {
        tcg_out_modrm_offset(s, OPC_TESTL + P_REXW, TCG_REG_RAX, TCG_AREG0,
                             TALLY_AT(guards));
        tcg_out_jne_back(s, refused);
    }
}

static void tcg_out_tb_start(TCGContext *s)
{
    TranslationBlock *tb = s->gen_tb;
    TBEntry *entry = (TBEntry *)s->code_ptr - 1;
    tcg_insn_unit *missed, *refused;

    entry->tb = tb;
    memset(entry->exits, OPC_INT3, sizeof(entry->exits));
    missed = s->code_ptr = entry->exits;
    tcg_out_jmp(s, tb_cache_miss);
    refused = s->code_ptr;
    tcg_out_exit_tb(s, (uintptr_t)tcg_splitwx_to_rx(tb) | TB_EXIT_REQUESTED);

    /* Only C can check a second page. */
    s->code_ptr = entry->check_mode;
    tcg_out_check(s, TCG_REG_RDX, tb_cache_mode(tb->flags, tb->cflags), missed);
    tcg_out_check(s, TCG_REG_RAX,
                  tb->page_addr[1] == (tb_page_addr_t)-1 ? tb->host_pc : 0,
                  missed);
    tcg_debug_assert(s->code_ptr == s->code_buf);

    if (tb->cflags & CF_TALLY) {
        tcg_out_charge(s, tb, refused);
    }
}

/* Put the host address of the guest's @pc in RAX, or else leave it to C. */
static void tcg_out_host_pc(TCGContext *s, TCGReg pc, int mmu_idx)
{
    tcg_out_mov(s, TCG_TYPE_I64, TCG_REG_RAX, pc);
    tcg_out_tlb_entry(s, TCG_REG_RAX, mmu_idx);
    tcg_out_mov(s, TCG_TYPE_I64, TCG_REG_RSI, TCG_REG_RAX);
    tgen_arithi(s, ARITH_AND + P_REXW, TCG_REG_RSI, s->page_mask, 0);
    tcg_out_modrm_offset(s, OPC_CMP_GvEv + P_REXW, TCG_REG_RSI, TCG_REG_RDI,
                         offsetof(CPUTLBEntry, addr_code));
    tcg_out_opc(s, OPC_JCC_long + JCC_JNE, 0, 0, 0);
    tcg_out32(s, tcg_pcrel_diff(s, tb_cache_miss) - 4);
    tcg_out_modrm_offset(s, OPC_ADD_GvEv + P_REXW, TCG_REG_RAX, TCG_REG_RDI,
                         offsetof(CPUTLBEntry, addend));
}

/* The next block is of this one's mode, but for what asked for this one. */
static void tcg_out_jump_through_cache(TCGContext *s)
{
    uint64_t mode = tb_cache_mode(
        s->gen_tb->flags,
        s->gen_tb->cflags & ~(CF_COUNT_MASK | CF_MEMI_ONLY | CF_NOIRQ));

    tcg_out_modrm_offset(s, OPC_LEA, TCG_REG_RDI, TCG_REG_RAX,
                         (int32_t)tb_cache_salt(mode));
    tcg_out_modrm(s, OPC_IMUL_GvEvIz, TCG_REG_RDI, TCG_REG_RDI);
    tcg_out32(s, TB_CACHE_MULTIPLIER);
    tcg_out_shifti(s, SHIFT_SHR, TCG_REG_RDI, 32 - TB_CACHE_BITS);
    tcg_out_movi(s, TCG_TYPE_I64, TCG_REG_RDX, mode);
    tcg_out_movi(s, TCG_TYPE_PTR, TCG_REG_RSI, (uintptr_t)tb_cache);
    tcg_out_modrm_sib_offset(s, OPC_GRP5, EXT5_JMPN_Ev, TCG_REG_RSI,
                             TCG_REG_RDI, 3, 0);
}

/* With @which of the block's two exits, or -1 if the target varies. */
static void tcg_out_goto_pc(TCGContext *s, TCGReg pc, int mmu_idx, int which)
{
    tcg_out_host_pc(s, pc, mmu_idx);
    if (which < 0) {
        tcg_out_jump_through_cache(s);
    } else {
        s->gen_tb->jmp_leaves_page[which] = true;
        tcg_out_goto_tb(s, which);
    }
}

/*
 * If nothing but one conditional jump leads to the goto_tb @op, have that be
 * what is linked, and return true.  Its displacement must be fetched at once,
 * which AMD promises of an aligned quadword.
 */
static bool tcg_out_goto_tb_in_branch(TCGContext *s, TCGOp *op)
{
    const size_t fetch_size = 8;
    TCGOp *label = QTAILQ_PREV(op, link);
    TCGRelocation *jump;

    if (label->opc != INDEX_op_set_label ||
        QTAILQ_PREV(label, link)->opc != INDEX_op_exit_tb) {
        return false;
    }
    jump = QSIMPLEQ_FIRST(&arg_label(label->args[0])->relocs);
    if (!jump || QSIMPLEQ_NEXT(jump, next) || jump->type != R_386_PC32 ||
        (uintptr_t)jump->ptr % fetch_size > fetch_size - 4) {
        return false;
    }
    s->gen_tb->jmp_insn_offset[op->args[0]] = jump->ptr - s->code_buf;
    set_jmp_reset_offset(s, op->args[0]);
    return true;
}
