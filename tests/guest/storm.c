/*
 * A Multiboot kernel that does to the PMU what no driver would
 *
 * Its command line holds, in double quotes, a seed, the number of vCPUs and how
 * many operations each makes on MSRs, RDPMC and LVTPC.  Those are random, with
 * a bias to real events and to counters that are about to overflow.  Between
 * them runs code that gives the counters something to count: in both rings, in
 * interrupt handlers, and on AMD in a guest of SVM.
 *
 * Most values fault, and an interrupt may come in on any vector.  So every
 * exception simply starts the vCPU's loop again, on an empty stack.  The last
 * vCPU to finish prints a hash of all that was read, and how often each kind of
 * interrupt came.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "hw/pmu/guest-abi.h"
#include "tests/guest/multiboot.h"

#define COUNT(array) (sizeof(array) / sizeof(*(array)))
#define BIT(n)       (UINT64_C(1) << (n))
#define TEXT(x)      #x
#define NUMBER(x)    TEXT(x)

#define MAX_CPUS 16
#define CPU_SIZE 0x8000
#define AREA     (1 << 20)

#define USER_CODE 0x1b
#define USER_DATA 0x23
#define FIRST_TSS 5
#define RING_3    (UINT64_C(3) << 45)

#define CR4_PSE (1u << 4)
#define CR4_PCE (1u << 8)

#define APIC_COMMAND     APIC(0x300)
#define APIC_DESTINATION APIC(0x310)
#define APIC_LVT_TIMER   APIC(0x320)
#define APIC_TIMER_COUNT APIC(0x380)
#define TIMER_PERIODIC   (1u << 17)
#define IPI_SMI          0x200
#define IPI_INIT         0x4500
#define IPI_STARTUP      0x600

#define VECTOR_NMI   2
#define VECTOR_TIMER 0xf0

/* Where a vCPU starts, and where it enters SMM until that has been moved. */
#define STARTUP_CODE 0x10000
#define SMM_DEFAULT  0x30000
#define SMM_MOVED    0x40000
#define SMM_STRIDE   0x400
#define SMM_ENTRY    0x8000
#define SMM_NEW_BASE (*(Shared *)(SMM_DEFAULT + 0x9000))
#define SMM_COUNT    0xfc00

typedef struct Cpu {
    uint32_t vmcb[1024], host[1024];
    uint32_t tss[26];
    uint32_t index, random, operations, hash, nmis, interrupts, nested;
    /* The rest is stacks: one for ring 3 and SVM, and then ring 0's. */
} __attribute__((aligned(CPU_SIZE))) Cpu;

#define INNER_STACK(cpu) ((uintptr_t)(cpu) + CPU_SIZE / 2)

typedef enum Kind {
    BITS,
    SELECT,
    COUNTER,
} Kind;

typedef struct Range {
    uint32_t msr, count, stride;
    Kind kind;
    uint64_t bits; /* those that a write is likely to get away with */
} Range;

/* Each goes one past the last register of its kind. */
static const Range intel[] = {
    { 0x0c1, 9, 1, COUNTER, 0 },
    { 0x4c1, 9, 1, COUNTER, 0 },
    { 0x309, 4, 1, COUNTER, 0 },
    { 0x186, 9, 1, SELECT, 0 },
    { 0x38d, 1, 1, BITS, 0xfff },
    { 0x38e, 6, 1, BITS, 0x700000003 },
    { 0x38f, 1, 1, BITS, 0x7000000ff },
    { 0x390, 1, 1, BITS, 0xec00000700000003 },
    { 0x391, 1, 1, BITS, 0x6400000700000003 },
    { 0x1a6, 3, 1, BITS, 0x3fffff8fff },
    { 0x1d9, 1, 1, BITS, 0xffc3 },
    { 0x1c8, 1, 1, BITS, 0x3ff },
    { 0x1c9, 1, 1, BITS, 0x1f },
    { 0x680, 0x61, 1, BITS, UINT64_MAX },
    { 0xdc0, 33, 1, BITS, UINT64_MAX },
    { 0x040, 9, 1, BITS, 0 },
    { 0x0ce, 2, 0x345 - 0x0ce, BITS, 0 },
    { 0x140, 2, 0x1a0 - 0x140, BITS, 1 },
};

static const Range amd[] = {
    { 0xc0010000, 4, 1, SELECT, 0 },  { 0xc0010004, 5, 1, COUNTER, 0 },
    { 0xc0010200, 9, 2, SELECT, 0 },  { 0xc0010201, 9, 2, COUNTER, 0 },
    { 0xc0000300, 5, 1, BITS, 0xff },
};

static Cpu cpus[MAX_CPUS];
static uint32_t cpu_count, limit;
static Shared started, finished;
static bool on_amd;
static uint64_t counter_mask;
static uint16_t events[512];
static uint32_t event_count;

static uint64_t idt[256];
static uint64_t gdt[FIRST_TSS + MAX_CPUS]
    __attribute__((used)) = { 0, GDT_CODE, GDT_DATA, GDT_CODE | RING_3,
                              GDT_DATA | RING_3 };
static uint32_t page_directory[1024] __attribute__((aligned(4096)));
static char area[2 * AREA] __attribute__((aligned(4096)));
static Cpu *starting __attribute__((used));

MULTIBOOT_ENTRY(boot);

/* The IRET lets NMIs in again. */
asm("restart: or $" NUMBER(
    CPU_SIZE) " - 1, %esp; and $-16, %esp;"
              "push $2; push $8; push $resume; iret;"
              ".code16;"
              "startup_code: lgdtl %cs:1f - startup_code; mov $1, %ax; lmsw %ax;"
              "ljmpl $8, $enter_cpu; 1: .word 0xff; .long gdt;"
              "smm_move: xor %eax, %eax; xchg %cs:0x9000, %eax; mov %eax, %cs:0xff00; rsm;"
              "smm_count: incl %cs:" NUMBER(
                  SMM_COUNT) "; rsm;"
                             ".code32;"
                             "enter_cpu: mov $0x10, %eax; mov %eax, %ss; mov $0x23, %eax;"
                             "mov %eax, %ds; mov %eax, %es; mov starting, %esp;"
                             "add $" NUMBER(
                                 CPU_SIZE) " - 16, %esp; call set_up_cpu");

/* The address of one of those labels. */
#define LABEL(name)                                \
    ({                                             \
        uintptr_t address;                         \
        asm("mov $" #name ", %0" : "=r"(address)); \
        address;                                   \
    })

static Cpu *this_cpu(void)
{
    return (Cpu *)((uintptr_t)__builtin_frame_address(0) & -CPU_SIZE);
}

/* Marsaglia's xorshift. */
static uint32_t any(void)
{
    uint32_t x = this_cpu()->random;

    x ^= x << 13;
    x ^= x >> 17;
    x ^= x << 5;
    return this_cpu()->random = x;
}

static uint32_t below(uint32_t bound)
{
    return (uint64_t)any() * bound >> 32;
}

static uint64_t any64(void)
{
    uint64_t high = any();

    return high << 32 | any();
}

static uint64_t mostly_ones(void)
{
    uint64_t half = any64();

    return half | any64();
}

static void note(uint64_t value)
{
    this_cpu()->hash = (this_cpu()->hash ^ value ^ value >> 32) * 16777619;
}

static uint64_t any_select(void)
{
    uint64_t select = events[below(event_count)];

    select |= mostly_ones() & 0x530000;
    if (!below(4)) {
        select |= any64() & (on_amd ? BIT(40) | BIT(41) : 0);
    }
    if (!below(4)) {
        select |= any() & 0x01ac0000; /* edge, inversion and the like */
    }
    return select;
}

static uint64_t value_for(const Range *range)
{
    uint64_t stray = below(16) ? 0 : BIT(below(64));

    if (!below(16)) {
        return any64();
    }
    switch (range->kind) {
    case SELECT:
        return any_select() ^ stray;
    case COUNTER:
        return (counter_mask - below(1 << below(8))) ^ stray;
    default:
        return ((below(2) ? any64() : mostly_ones()) & range->bits) ^ stray;
    }
}

/* Now and then the other vendor's; counters and selects twice as often. */
static const Range *any_range(void)
{
    if (on_amd == !!below(32)) {
        return &amd[below(COUNT(amd))];
    }
    return &intel[below(below(2) ? 4 : COUNT(intel))];
}

static void use_register(void)
{
    const Range *range = any_range();
    uint32_t msr = range->msr + below(range->count) * range->stride;
    uint32_t choice = below(16);
    uint64_t value;

    this_cpu()->operations++;
    if (choice < 10) {
        wrmsr(msr, value_for(range));
    } else if (choice < 12) {
        note(rdmsr(msr));
    } else if (choice < 14) {
        uint32_t index = below(8) ? below(9) : any();

        index |= below(4) ? 0 : 1 << 30;
        asm volatile("rdpmc" : "=A"(value) : "c"(index));
        note(value);
    } else {
        /* Any of the eight delivery modes, with any vector. */
        APIC_LVTPC = any() & (below(8) ? 0x7ff : UINT32_MAX);
    }
}

/* All that it takes for an interrupt within a few events, as few as one. */
static void arm_counter(void)
{
    static const uint8_t modes[] = { 0, 0, 2, 4, 4, 7 }; /* that deliver */
    uint32_t slot = below(4);

    this_cpu()->operations += 3;
    if (!on_amd) {
        this_cpu()->operations += 2;
        wrmsr(0x390, BIT(58) | BIT(59)); /* thaw */
        wrmsr(0x38f, 0x700000003);
        slot %= 2;
    }
    APIC_LVTPC = modes[below(COUNT(modes))] << 8 | below(256);
    wrmsr((on_amd ? 0xc0010000 : 0x186) + slot,
          below(2) ? any_select() : 0x5300c0);
    wrmsr((on_amd ? 0xc0010004 : 0x4c1) + slot,
          counter_mask - below(1 << below(8)));
}

static void ask_cpuid(void)
{
    uint32_t a = VPMU_CPUID_SIGNATURE + below(4), b = any(), d = any();
    uint32_t c = any() & (below(2) ? 0x7003f : UINT32_MAX);

    asm volatile("cpuid" : "+a"(a), "+b"(b), "+c"(c), "+d"(d));
    note(a);
}

static void work(void)
{
    char *from = area + below(AREA), *to = area + below(AREA);
    uint32_t count = below(1 << below(below(64) ? 5 : 14));

#define OPERANDS "+S"(from), "+D"(to), "+c"(count) : : "eax", "memory"
    switch (below(8)) {
    case 0:
        asm volatile("rep movsb" : OPERANDS);
        break;
    case 1:
        asm volatile("xor %%eax, %%eax; rep stosl" : OPERANDS);
        break;
    case 2:
        asm volatile("repe cmpsb" : OPERANDS);
        break;
    case 3:
        asm volatile(
            "inc %2; 1: mov (%0), %%eax; lock add %%eax, (%1); add $61, %0;"
            "loop 1b"
            : OPERANDS);
        break;
    case 4:
        asm volatile(
            "pause; clflush (%0); mov %%ss, %%eax; mov %%eax, %%ss; nop"
            : OPERANDS);
        break;
    case 5:
        asm volatile("mov $1f, %%eax; call *%%eax; jmp 2f; 1: ret; 2:"
                     : OPERANDS);
        break;
    case 6:
        asm volatile("mov 0xfee00030, %%eax; push %%cs; push $1f; lret; 1:"
                     : OPERANDS);
        break;
    default:
        ask_cpuid();
    }
}

static void loop(void);

static void enter_ring_3(void)
{
    uint32_t cr4 = CR4_PSE | (below(4) ? CR4_PCE : 0);

    asm volatile("mov %0, %%cr4; push %1; push %2; push $0x202; push %3;"
                 "push %4; iret"
                 :
                 : "r"(cr4), "i"(USER_DATA), "r"(INNER_STACK(this_cpu())),
                   "i"(USER_CODE), "r"(loop));
}

static void enter_svm(void)
{
    Cpu *cpu = this_cpu();
    uint32_t *vmcb = cpu->vmcb;

    prepare_svm(vmcb, cpu->host);
    asm volatile("clgi");             /* a guest gets no further */
    vmcb[0x008 / 4] = UINT32_MAX;     /* intercept every exception, */
    vmcb[0x00c / 4] = 0x7 | 1u << 24; /* interrupts, NMI, SMI and HLT, */
    vmcb[0x010 / 4] |= 1u << 5;       /* and CLGI */
    for (int at = 0x400; at <= 0x430; at += 0x10) {
        vmcb[at / 4] = at == 0x410 ? vmcb[at / 4] : 0x0c930010; /* ES to DS */
        vmcb[at / 4 + 1] = UINT32_MAX;
    }
    vmcb[0x578 / 4] = (uintptr_t)loop;
    vmcb[0x5d8 / 4] = INNER_STACK(cpu);
    cpu->nested++;
    asm volatile("vmrun; cli; stgi; jmp restart" : : "a"(vmcb) : "memory");
}

static void change_context(void)
{
    uint32_t choice = below(256);

    if (choice == 0) {
        asm volatile("sti; hlt");
    } else if (choice < 32) {
        asm volatile("pushf; orl $0x100, (%%esp); popf; nop" : : : "memory");
    } else if (choice < 64) {
        asm volatile("invlpg %0; mov %1, %%cr3; cli; sti"
                     :
                     : "m"(area), "r"(page_directory));
    } else if (choice < 128 && on_amd) {
        enter_svm();
    } else {
        enter_ring_3();
    }
}

static void loop(void)
{
    while (this_cpu()->operations < limit) {
        uint32_t choice = below(32);

        if (choice == 0) {
            change_context();
        } else if (choice < 3) {
            arm_counter();
        } else if (choice < 14) {
            work();
        } else {
            use_register();
        }
    }
    __builtin_trap();
}

/* Like a driver, it often sets up the next interrupt before it returns. */
static void handle(void)
{
    while (this_cpu()->operations < limit && below(2)) {
        (below(2) ? arm_counter : use_register)();
    }
}

static __attribute__((interrupt)) void on_nmi(uint32_t *frame)
{
    this_cpu()->nmis++;
    APIC_EOI = 0; /* for a fixed interrupt on this vector */
    handle();
}

static __attribute__((interrupt)) void on_interrupt(uint32_t *frame)
{
    this_cpu()->interrupts++;
    APIC_EOI = 0;
    handle();
}

static void print_number(const char *name, uint32_t value)
{
    char text[] = " 00000000\n";

    for (int i = 8; value; i--, value /= 16) {
        text[i] = "0123456789abcdef"[value % 16];
    }
    print(name);
    print(text);
}

static uint32_t smm_base(uint32_t index)
{
    return SMM_MOVED + index * SMM_STRIDE;
}

static void print_totals(void)
{
#define TOTAL(name, expression)                    \
    do {                                           \
        uint32_t sum = 0;                          \
        for (uint32_t i = 0; i < cpu_count; i++) { \
            sum += (expression);                   \
        }                                          \
        print_number(name, sum);                   \
    } while (0)
    TOTAL("operations", cpus[i].operations);
    TOTAL("hash", cpus[i].hash);
    TOTAL("nmis", cpus[i].nmis);
    TOTAL("interrupts", cpus[i].interrupts);
    TOTAL("smis", *(Shared *)(smm_base(i) + SMM_COUNT));
    TOTAL("nested", cpus[i].nested);
    print("status 0\n");
}

static __attribute__((used)) void resume(void)
{
    APIC_EOI = 0;
    if (this_cpu()->operations < limit) {
        asm volatile("sti");
        loop();
    }
    APIC_LVTPC = APIC_LVT_TIMER = LVT_MASKED;
    if (__atomic_add_fetch(&finished, 1, __ATOMIC_SEQ_CST) == cpu_count) {
        print_totals();
        power_off();
    }
    for (;;) {
        asm volatile("hlt");
    }
}

static void copy_code(uintptr_t to, uintptr_t from)
{
    uint32_t size = 64;

    asm volatile("rep movsb" : "+D"(to), "+S"(from), "+c"(size) : : "memory");
}

static void send_ipi(uint32_t index, uint32_t command)
{
    APIC_DESTINATION = index << 24;
    APIC_COMMAND = command;
}

static __attribute__((used)) void set_up_cpu(void)
{
    Cpu *cpu = this_cpu();
    uint64_t tss = (uintptr_t)cpu->tss;

    cpu->tss[1] = (uintptr_t)cpu + CPU_SIZE - 16;
    cpu->tss[2] = 0x10;
    gdt[FIRST_TSS + cpu->index] = BIT(47) | BIT(43) | BIT(40) | tss << 16 | 103;
    take_interrupts(gdt, idt);
    asm volatile("ltr %w0; ljmp $8, $1f; 1: mov %1, %%cr4; mov %2, %%cr3;"
                 "mov %3, %%cr0"
                 :
                 : "r"((FIRST_TSS + cpu->index) * 8), "r"(CR4_PSE),
                   "r"(page_directory), "r"(0x80000011)
                 : "memory");

    /* Each needs a place of its own to save its state in on an SMI. */
    copy_code(smm_base(cpu->index) + SMM_ENTRY, LABEL(smm_count));
    SMM_NEW_BASE = smm_base(cpu->index);
    send_ipi(cpu->index, IPI_SMI);
    while (SMM_NEW_BASE) {
        __builtin_ia32_pause();
    }
    APIC_LVT_TIMER = TIMER_PERIODIC | VECTOR_TIMER;
    APIC_TIMER_COUNT = 500000;
    started++;
    resume();
}

static uint32_t parse_number(const char **text)
{
    uint32_t value = 0;

    for (++*text; **text >= '0' && **text <= '9'; ++*text) {
        value = value * 10 + **text - '0';
    }
    return value;
}

static void learn_pmu(void)
{
    uint32_t a, b, c, d;

    on_amd = is_amd();
    __cpuid(0xa, a, b, c, d);
    counter_mask = BIT(on_amd ? 48 : a >> 16 & 0xff) - 1;
    for (uint32_t code = 0; code <= UINT16_MAX; code++) {
        a = VPMU_CPUID_EVENT, b = d = 0, c = code;
        asm volatile("cpuid" : "+a"(a), "+b"(b), "+c"(c), "+d"(d));
        if (a != VPMU_EVENT_ABSENT && event_count < COUNT(events)) {
            events[event_count++] = code;
        }
    }
}

static __attribute__((used)) void boot(const uint32_t *information)
{
    const char *text = (const char *)information[4];
    uint32_t seed;

    while (*text != '"') {
        text++;
    }
    seed = parse_number(&text);
    cpu_count = parse_number(&text);
    limit = parse_number(&text);
    learn_pmu();
    for (uint32_t i = 0; i < COUNT(page_directory); i++) {
        page_directory[i] = i << 22 | 0xe7; /* large, dirty, for any ring */
    }
    for (uint32_t i = 0; i < COUNT(idt); i++) {
        idt[i] = interrupt_gate(i == VECTOR_NMI ? (uintptr_t)on_nmi :
                                i >= 32         ? (uintptr_t)on_interrupt :
                                                  LABEL(restart));
    }
    copy_code(STARTUP_CODE, LABEL(startup_code));
    copy_code(SMM_DEFAULT + SMM_ENTRY, LABEL(smm_move));
    take_interrupts(gdt, idt);

    for (uint32_t i = cpu_count; i--;) {
        cpus[i].index = i;
        cpus[i].random = (seed * MAX_CPUS + i) * 2654435769u | 1;
        starting = &cpus[i];
        asm volatile("" : : : "memory");
        if (i == 0) {
            asm volatile("jmp enter_cpu");
        }
        send_ipi(i, IPI_INIT);
        send_ipi(i, IPI_STARTUP | STARTUP_CODE >> 12);
        while (started < cpu_count - i) {
            __builtin_ia32_pause();
        }
    }
}
