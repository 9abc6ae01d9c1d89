/*
 * Exits with 1 if the carry flag is ever lost across a REP
 *
 * Each REP begins a line of code, and there are more than the L1 cache holds.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

    .globl _start
_start:
    mov $200, %ebx
    xor %ecx, %ecx
    xor %edx, %edx
1:  .rept 1000
    cmp $1, %ecx
    .balign 64
    rep stosb
    cmc
    adc $0, %edx
    .endr
    dec %ebx
    jnz 1b

    xor %edi, %edi
    test %edx, %edx
    setnz %dil
    mov $60, %eax
    syscall

    .section .note.GNU-stack, "", @progbits
