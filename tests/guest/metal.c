/*
 * A 32-bit Multiboot kernel that drives the PMU with no driver in between
 *
 * It checks what holds on real processors, by kvm-unit-tests, and on AMD the
 * guest-only and host-only bits.  It prints each check that fails, and a total.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "tests/guest/multiboot.h"

#define N 1000000

#define COUNT_ALL  (1u << 22 | 3u << 16)
#define INTERRUPT  (1u << 20)
#define GUEST_ONLY (UINT64_C(1) << 40)
#define HOST_ONLY  (UINT64_C(1) << 41)

#define VECTOR_GP  13
#define VECTOR_PMI 32

#define check(condition) report(condition, #condition)

MULTIBOOT_ENTRY(run_checks);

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

static void report(bool holds, const char *what)
{
    if (!holds) {
        print(what);
        print("\n");
        failures++;
    }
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
    static const uint64_t gdt[] = { 0, GDT_CODE, GDT_DATA };
    static uint64_t idt[VECTOR_PMI + 1];

    idt[VECTOR_GP] = interrupt_gate((uintptr_t)on_fault);
    idt[VECTOR_PMI] = interrupt_gate((uintptr_t)on_pmi);
    take_interrupts(gdt, idt);
    asm volatile("sti");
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

    prepare_svm(vmcb, host);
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
    vendor = is_amd() ? &amd : &intel;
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
    power_off();
}
