/*
 * A 32-bit Multiboot kernel that drives the PMU with no driver in between
 *
 * It checks what holds on real processors, by kvm-unit-tests, and on AMD the
 * guest-only and host-only bits.  It prints each check that fails, and a total.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include <cpuid.h>
#include <stdbool.h>
#include <stdint.h>

/* It is volatile because a device or an interrupt uses it too. */
typedef volatile uint32_t Shared;

#define N 1000000

#define COUNT_ALL  (1u << 22 | 3u << 16)
#define INTERRUPT  (1u << 20)
#define GUEST_ONLY (UINT64_C(1) << 40)
#define HOST_ONLY  (UINT64_C(1) << 41)

#define VECTOR_GP  13
#define VECTOR_PMI 32

#define APIC(offset)  (*(Shared *)(0xfee00000 + (offset)))
#define APIC_EOI      APIC(0x0b0)
#define APIC_SPURIOUS APIC(0x0f0)
#define APIC_LVTPC    APIC(0x340)
#define APIC_LINT0    APIC(0x350)
#define LVT_MASKED    (1u << 16)

#define check(condition) report(condition, #condition)

asm(".pushsection .multiboot, \"a\"; .long 0x1badb002, 0, -0x1badb002;"
    ".popsection; .globl _start; _start: mov $0x80000, %esp; call run_checks");

typedef struct Vendor {
    uint32_t select, counter, status, clear;
    uint32_t cycles, branches, missed, references, misses;
    bool masks_lvt;
} Vendor;

static const Vendor intel = { 0x186, 0x4c1, 0x38e,  0x390,  0x3c,
                              0xc4,  0xc5,  0x4f2e, 0x412e, true };
static const Vendor amd = { 0xc0010200, 0xc0010201, 0xc0000300, 0xc0000302,
                            0x76,       0xc2,       0xc3,       0xff60,
                            0x0964,     false };

static const Vendor *vendor;
static unsigned failures;
static Shared faults, pmis;

static void print(const char *text)
{
    for (; *text; text++) {
        asm volatile("outb %0, %1" : : "a"(*text), "d"((uint16_t)0x3f8));
    }
}

static void report(bool holds, const char *what)
{
    if (!holds) {
        print(what);
        print("\n");
        failures++;
    }
}

static void wrmsr(uint32_t msr, uint64_t value)
{
    asm volatile("wrmsr" : : "c"(msr), "A"(value) : "memory");
}

static uint64_t rdmsr(uint32_t msr)
{
    uint64_t value;

    asm volatile("rdmsr" : "=A"(value) : "c"(msr) : "memory");
    return value;
}

/* Every instruction that faults here has two bytes. */
static __attribute__((interrupt)) void on_fault(uint32_t *frame, uint32_t code)
{
    *(Shared *)frame += 2;
    faults++;
}

static __attribute__((interrupt)) void on_pmi(uint32_t *frame)
{
    pmis++;
    APIC_EOI = 0;
}

static void set_up_interrupts(void)
{
    static const uint64_t gdt[] = { 0, UINT64_C(0xcf9b000000ffff),
                                    UINT64_C(0xcf93000000ffff) };
    static uint64_t idt[VECTOR_PMI + 1];
    const uint64_t gate = UINT64_C(0x8e0000080000);
    const uint64_t tables[] = { (uint64_t)(uintptr_t)gdt << 16 | 0xff,
                                (uint64_t)(uintptr_t)idt << 16 | 0xfff };
    uintptr_t fault = (uintptr_t)on_fault, pmi = (uintptr_t)on_pmi;

    idt[VECTOR_GP] = gate | (fault & 0xffff) | (uint64_t)(fault >> 16) << 48;
    idt[VECTOR_PMI] = gate | (pmi & 0xffff) | (uint64_t)(pmi >> 16) << 48;
    APIC_SPURIOUS = 0x1ff;
    APIC_LINT0 = LVT_MASKED;
    asm volatile("lgdt %0; lidt %1; sti"
                 :
                 : "m"(tables[0]), "m"(tables[1])
                 : "memory");
}

/*
 * N rounds of ten instructions, each round on a new line.  Besides those, the
 * XOR counts, and the WRMSR that stops the counter.
 */
static uint64_t measure(uint32_t select, uint64_t preset)
{
    uint32_t rounds = N, line = 16 << 20;

    wrmsr(vendor->counter, preset);
    select |= COUNT_ALL;
    asm volatile("wrmsr; 1: cmpl $0, (%1); add $64, %1; .rept 6; nop; .endr;"
                 "dec %0; jnz 1b; xor %2, %2; wrmsr"
                 : "+r"(rounds), "+r"(line), "+a"(select)
                 : "c"(vendor->select), "d"(0)
                 : "memory");
    return rdmsr(vendor->counter);
}

static bool within(uint64_t value, uint32_t min, uint32_t max)
{
    return value >= min && value <= max;
}

static void check_counts(void)
{
    check(measure(0xc0, 0) == 10 * N + 2);
    check(measure(vendor->branches, 0) == N);
    check(within(measure(vendor->cycles, 0), N, 30 * N));
    check(within(measure(vendor->references, 0), 1, N * 5 / 2));
    check(within(measure(vendor->misses, 0), 1, N));
    check(within(measure(vendor->missed, 0), 1, N / 10));
    check(measure(0xc0 | 2 << 24, 0) == 0);
}

static void check_overflow(void)
{
    const uint64_t preset = (UINT64_C(1) << 48) + 1 - (10 * N + 2);

    APIC_LVTPC = VECTOR_PMI;
    check(measure(0xc0, preset) == 1 && pmis == 0);
    check(rdmsr(vendor->status) == 1);
    wrmsr(vendor->clear, 1);
    check(rdmsr(vendor->status) == 0);

    measure(0xc0 | INTERRUPT, preset + N);
    check(pmis == 1 && !!(APIC_LVTPC & LVT_MASKED) == vendor->masks_lvt);
    measure(0xc0 | INTERRUPT, preset + N);
    check(pmis == (vendor->masks_lvt ? 1 : 2));
}

static void check_faults(void)
{
    asm volatile("rdpmc" : : "c"(64) : "eax", "edx", "memory");
    check(faults == 1);
    wrmsr(vendor->counter, UINT64_MAX);
    check(faults == (vendor == &intel ? 2 : 1));
    wrmsr(0x40, 0);
    check(faults == (vendor == &intel ? 3 : 1));
}

/* The guest runs 2,001 instructions, and then one that is intercepted. */
static uint64_t measure_svm(uint64_t only)
{
    static uint32_t vmcb[1024] __attribute__((aligned(4096)));
    static uint32_t host[1024] __attribute__((aligned(4096)));
    uint64_t select = COUNT_ALL | 0xc0 | only;

    vmcb[0x010 / 4] = 3;          /* intercept VMRUN and VMMCALL */
    vmcb[0x058 / 4] = 1;          /* the address space */
    vmcb[0x410 / 4] = 0x0c9b0008; /* CS, flat and of 32 bits */
    vmcb[0x414 / 4] = UINT32_MAX;
    vmcb[0x4d0 / 4] = 1 << 12; /* EFER.SVME */
    vmcb[0x558 / 4] = 1;       /* CR0.PE */
    vmcb[0x570 / 4] = 2;       /* EFLAGS */
    wrmsr(0xc0000080, 1 << 12);
    wrmsr(0xc0010117, (uintptr_t)host);
    wrmsr(vendor->counter, 0);

    asm volatile("jmp 2f; 1: mov $1000, %%edi; 3: dec %%edi; jnz 3b; vmmcall;"
                 "2: movl $1b, 0x578(%2); wrmsr; mov %2, %%eax; vmrun;"
                 "xor %%eax, %%eax; wrmsr; stgi"
                 : "+A"(select)
                 : "c"(vendor->select), "r"(vmcb)
                 : "edi", "memory");
    return rdmsr(vendor->counter);
}

static __attribute__((used)) void run_checks(void)
{
    unsigned last, name, unused;

    __cpuid(0, last, name, unused, unused);
    vendor = name == signature_AMD_ebx ? &amd : &intel;
    set_up_interrupts();
    check_counts();
    check_overflow();
    check_faults();
    if (vendor == &amd) {
        check(measure_svm(GUEST_ONLY) == 2001);
        check(measure_svm(HOST_ONLY) == 4);
        check(measure_svm(0) == 2005);
    }
    print(failures ? "status 1\n" : "status 0\n");
    asm volatile("outw %0, %1" : : "a"((uint16_t)0x2000), "d"((uint16_t)0x604));
}
