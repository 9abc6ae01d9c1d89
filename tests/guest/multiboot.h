/*
 * What a 32-bit Multiboot kernel needs to drive the PMU and say how that went
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef TESTS_GUEST_MULTIBOOT_H
#define TESTS_GUEST_MULTIBOOT_H

#include <cpuid.h>
#include <stdbool.h>
#include <stdint.h>

/* The kernel starts in @function, which is given the loader's information. */
#define MULTIBOOT_ENTRY(function)                                           \
    asm(".pushsection .multiboot, \"a\"; .long 0x1badb002, 0, -0x1badb002;" \
        ".popsection; .globl _start; _start: mov $0x80000, %esp;"           \
        "push %ebx; call " #function)

/* It is volatile because a device or an interrupt uses it too. */
typedef volatile uint32_t Shared;

#define APIC(offset)  (*(Shared *)(0xfee00000 + (offset)))
#define APIC_EOI      APIC(0x0b0)
#define APIC_SPURIOUS APIC(0x0f0)
#define APIC_LVTPC    APIC(0x340)
#define APIC_LINT0    APIC(0x350)
#define LVT_MASKED    (1u << 16)

#define GDT_CODE UINT64_C(0xcf9b000000ffff)
#define GDT_DATA UINT64_C(0xcf93000000ffff)

static inline void print(const char *text)
{
    for (; *text; text++) {
        asm volatile("outb %0, %1" : : "a"(*text), "d"((uint16_t)0x3f8));
    }
}

static inline void power_off(void)
{
    asm volatile("outw %0, %1" : : "a"((uint16_t)0x2000), "d"((uint16_t)0x604));
}

static inline void wrmsr(uint32_t msr, uint64_t value)
{
    asm volatile("wrmsr" : : "c"(msr), "A"(value) : "memory");
}

static inline uint64_t rdmsr(uint32_t msr)
{
    uint64_t value;

    asm volatile("rdmsr" : "=A"(value) : "c"(msr) : "memory");
    return value;
}

static inline bool is_amd(void)
{
    unsigned last, name, unused;

    __cpuid(0, last, name, unused, unused);
    return name == signature_AMD_ebx;
}

static inline uint64_t interrupt_gate(uintptr_t handler)
{
    return UINT64_C(0x8e0000080000) | (handler & 0xffff) |
           (uint64_t)(handler >> 16) << 48;
}

/* Load both tables, and have the APIC deliver nothing but its own. */
static inline void take_interrupts(const uint64_t *gdt, const uint64_t *idt)
{
    const uint64_t tables[] = { (uint64_t)(uintptr_t)gdt << 16 | 0xfff,
                                (uint64_t)(uintptr_t)idt << 16 | 0xfff };

    /* This takes back a tick of the firmware's timer that has come already. */
    asm volatile("outb %0, $0x21" : : "a"((uint8_t)0xff));
    APIC_SPURIOUS = 0x1ff;
    APIC_LINT0 = LVT_MASKED;
    asm volatile("lgdt %0; lidt %1"
                 :
                 : "m"(tables[0]), "m"(tables[1])
                 : "memory");
}

/* A guest of SVM that is flat, of 32 bits, and can leave by VMMCALL. */
static inline void prepare_svm(uint32_t vmcb[1024], uint32_t host[1024])
{
    vmcb[0x010 / 4] = 3;          /* intercept VMRUN and VMMCALL */
    vmcb[0x058 / 4] = 1;          /* the address space */
    vmcb[0x410 / 4] = 0x0c9b0008; /* CS */
    vmcb[0x414 / 4] = UINT32_MAX;
    vmcb[0x4d0 / 4] = 1 << 12; /* EFER.SVME */
    vmcb[0x558 / 4] = 1;       /* CR0.PE */
    vmcb[0x570 / 4] = 2;       /* EFLAGS */
    wrmsr(0xc0000080, 1 << 12);
    wrmsr(0xc0010117, (uintptr_t)host);
}

#endif
