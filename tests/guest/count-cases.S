/*
 * Code whose user-mode counts follow from docs/device.md alone
 *
 * Each case is a function, and its counts leave out the call and the return.
 * It is given a fresh struct Arena, from count-cases.h, in %rdi.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include <asm/unistd.h>

#define PAGE 4096

/* The members of struct Arena. */
#define UNTOUCHED 0(%rdi)
#define PROTECTED 8(%rdi)
#define CODE 16(%rdi)
#define MMIO 24(%rdi)

/* What returning from a signal handler takes: RET, then "restore". */
#define RETURN_INSNS 3

/*
 * @extra is the cycles beyond one for each instruction.  Conditional branches
 * are @taken or @not_taken; @jumps are the other near ones but calls and returns.
 */
.macro case name, insns, extra=0, loads=0, stores=0, taken=0, not_taken=0, \
            jumps=0, calls=0, returns=0, far=0
    .pushsection .rodata
.Lname\@:
    .asciz "\name"
    .section count_cases, "aw"
    .quad .Lname\@, .Lcode\@
    .quad \insns, \insns + \extra, \loads, \stores
    .quad \taken + \not_taken + \jumps + \calls + \returns + \far
    .quad \taken + \not_taken, \not_taken
    .quad \taken + \jumps + \calls + \returns, \calls, \returns, \far
    .popsection
.Lcode\@:
.endm

    .text
    .globl count_nothing, count_restore, count_ignore, count_skip
    .globl count_unprotect

count_nothing:
    ret

count_restore:
    mov $__NR_rt_sigreturn, %eax
    syscall

count_ignore:
    ret

/* Step over a 2-byte instruction, by the saved RIP in the ucontext. */
count_skip:
    addq $2, 168(%rdx)
    ret

/* Allow the access that faulted, by the address in the siginfo. */
count_unprotect:
    mov 16(%rsi), %rdi
    and $-PAGE, %rdi
    mov $PAGE, %esi
    mov $3, %edx
    mov $__NR_mprotect, %eax
    syscall
    ret

/* Longer than a timer tick, so interrupts come in between. */
case interrupted-loop, insns=(1 + 2 * 2500000), taken=2499999, not_taken=1
    mov $2500000, %ecx
1:  dec %ecx
    jnz 1b
    ret

case long-block, insns=3000
    .rept 3000
    inc %eax
    .endr
    ret

case conditional-kinds, insns=10, taken=3, not_taken=4
    xor %ecx, %ecx
    jrcxz 1f  /* taken, though to the next instruction */
1:  jnz 2f
2:  mov $3, %ecx
    jrcxz 3f
3:  loope 3b  /* taken twice */
    mov $2, %ecx
    loopne 4f
4:  ret

case jumps-and-calls, insns=9, loads=3, stores=3, jumps=2, calls=2, returns=2
    jmp 1f
9:  ret
1:  lea 2f(%rip), %rax
    jmp *%rax
2:  call 9b
    lea 9b(%rip), %rax
    mov %rax, -16(%rsp)
    call *-16(%rsp)
    ret

case far-return, insns=5, loads=1, stores=2, far=1
    mov %cs, %eax
    push %rax
    lea 1f(%rip), %rax
    push %rax
    lretq
1:  ret

/* SYSCALL belongs to the ring that it starts in, and SYSRET does too. */
case system-call, insns=2, far=1
    mov $__NR_getppid, %eax
    syscall
    ret

case software-interrupt, insns=2, far=1
    mov $64, %eax /* getppid, among the 32-bit calls */
    int $0x80
    ret

case pause, insns=2, extra=(2 * 139)
    pause
    pause
    ret

case no-access, insns=4
    lea 8(%rsp), %rax
    nopl (%rax)
    prefetcht0 (%rax)
    mfence
    ret

/* However wide or split an access is, it is one. */
case access-kinds, insns=12, loads=8, stores=8
    mov UNTOUCHED, %rsi
    incl (%rsi)
    lock xadd %eax, (%rsi)
    xchg %eax, (%rsi)
    movdqu PAGE - 8(%rsi), %xmm0
    movdqu %xmm0, PAGE - 8(%rsi)
    push (%rsi)
    pop %rax
    fxsave PAGE(%rsi)
    fxrstor PAGE(%rsi)
    movq $0, (%rsi)
    fnstenv (%rsi)
    ret

/* Misaligned, so that multi-threaded TCG has to stop the other vCPUs. */
case split-lock, insns=2, loads=2, stores=1
    mov UNTOUCHED, %rsi
    lock incq 60(%rsi)
    ret

case page-faults, insns=(1 + 3 * 8), loads=(1 + 4), stores=4
    mov UNTOUCHED, %rsi
    .rept 4
    inc %eax
    mov (%rsi), %eax
    add $PAGE, %rsi
    inc %eax
    mov %eax, (%rsi)
    add $PAGE, %rsi
    .endr
    ret

case rep-empty, insns=2
    xor %ecx, %ecx
    rep movsb
    ret

/* Through page faults, and more iterations than a budget holds. */
case rep-stos, insns=3, extra=99999, loads=1, stores=100000
    mov UNTOUCHED, %rdi
    mov $100000, %ecx
    rep stosb
    ret

case rep-movs, insns=4, extra=2999, loads=3001, stores=3000
    mov UNTOUCHED, %rsi
    lea 8 * PAGE + 3(%rsi), %rdi
    mov $3000, %ecx
    rep movsq
    ret

case rep-movs-overlapping, insns=4, extra=4999, loads=5001, stores=5000
    mov UNTOUCHED, %rsi
    lea 1(%rsi), %rdi
    mov $5000, %ecx
    rep movsb
    ret

case rep-scas-ends-early, insns=5, extra=5000, loads=5002, stores=1
    mov UNTOUCHED, %rdi
    movb $1, 5000(%rdi)
    mov $1, %al
    mov $9000, %ecx
    repne scasb
    ret

/* The store counts once, when it completes after the handler. */
case fault-and-retry, insns=(4 + 6 + RETURN_INSNS), loads=3, stores=1, \
     returns=1, far=2
    mov PROTECTED, %rsi
    inc %eax
    mov %eax, (%rsi)
    inc %eax
    ret

case fault-inside-rep, insns=(4 + 6 + RETURN_INSNS), extra=199, loads=3, \
     stores=200, returns=1, far=2
    mov PROTECTED, %rdi
    sub $100, %rdi
    mov $200, %ecx
    rep stosb
    ret

/* A call whose push faults is no branch until it is retried. */
case fault-in-call, insns=(6 + 6 + RETURN_INSNS), loads=3, stores=1, calls=1, \
     returns=1, far=2
    mov PROTECTED, %rsi
    mov %rsp, %r8
    lea 64(%rsi), %rsp
    call 1f
1:  mov %r8, %rsp
    nop
    ret

/* Neither UD2 nor the division ever completes. */
case faults-skipped, insns=(2 + 2 * (1 + RETURN_INSNS)), loads=4, stores=2, \
     returns=2, far=2
    xor %ecx, %ecx
    ud2
    div %ecx
    inc %eax
    ret

case breakpoint, insns=(1 + RETURN_INSNS), loads=1, returns=1, far=2
    int3
    ret

/* A trap follows each instruction after the first POPF, and each iteration. */
case single-step, insns=(10 + 9 * RETURN_INSNS), extra=2, loads=(5 + 9), \
     stores=(4 + 3), returns=9, far=9
    pushf
    orl $0x100, (%rsp)
    popf
    mov UNTOUCHED, %rdi
    mov $3, %ecx
    rep stosb
    inc %eax
    pushf
    andl $~0x100, (%rsp)
    popf
    ret

/* Turns its own INC into a NOP, which only a restart of the block can see. */
case self-modifying, insns=(5 + 5), loads=(1 + 1), stores=(2 + 1 + 1), \
     calls=1, returns=1
    mov CODE, %rsi
    mov $0x0000000005c76690, %rax /* nop; movw $imm, 0(%rip) */
    mov %rax, (%rsi)
    movl $0xc0ff9090, 8(%rsi)     /* imm = nop, nop; inc %eax */
    call *%rsi                    /* count.c has filled the page with RET */
    ret

/* QEMU restarts a block to make such an access its last instruction. */
case mmio, insns=6, loads=3
    mov MMIO, %rsi
    inc %ecx
    mov (%rsi), %eax
    inc %ecx
    mov 4(%rsi), %eax
    inc %ecx
    ret

    .section .note.GNU-stack, "", @progbits
