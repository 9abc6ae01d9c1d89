/*
 * 2,000,004 instructions, of which 1,000,000 are conditional branches
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

    .globl _start
_start:
    mov $1000000, %ecx
1:  dec %ecx
    jnz 1b
    mov $60, %eax
    xor %edi, %edi
    syscall

    .section .note.GNU-stack, "", @progbits
