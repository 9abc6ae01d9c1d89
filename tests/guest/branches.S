/*
 * A loop with one near branch of each kind; tests/system/records.c follows it
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

    .globl _start
_start:
    mov $100000, %ecx
    lea inner(%rip), %rbx
    lea next(%rip), %rbp
top:
    call outer
    jmp 1f
    nop
1:  jmp *%rbp
    nop
next:
    dec %ecx
    jz 2f
    jnz top
2:  mov $60, %eax
    xor %edi, %edi
    syscall
outer:
    call *%rbx
    ret
inner:
    nop
    ret

    .section .note.GNU-stack, "", @progbits
