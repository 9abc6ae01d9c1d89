/*
 * A long loop with no branch but its last instruction; see straight.h
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "tests/guest/straight.h"

.macro group fillers
    mov -8(%rsp), %eax
    mov %eax, -8(%rsp)
    .rept \fillers
    add $1, %rdx
    .endr
.endm

    .globl _start
_start:
    {disp32} lea STRAIGHT_ROUNDS, %rcx
body:
    .rept STRAIGHT_LENGTH / STRAIGHT_GROUP - 1
    group (STRAIGHT_GROUP - 2)
    .endr
    group (STRAIGHT_GROUP - 4)
    sub $1, %rcx
    jnz body

    mov $60, %eax
    xor %edi, %edi
    syscall

    .section .note.GNU-stack, "", @progbits
