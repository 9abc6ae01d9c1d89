/*
 * A kernel that jumps to where there is no memory, which KVM cannot follow
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#define XEN_ELFNOTE_PHYS32_ENTRY 18

    .section .note.Xen, "a", @note
    .balign 4
    .long 4, 8, XEN_ELFNOTE_PHYS32_ENTRY
    .asciz "Xen"
    .quad _start

    .text
    .code32
    .globl _start
_start:
    mov $0xd0000000, %eax
    jmp *%eax

    .section .note.GNU-stack, "", @progbits
