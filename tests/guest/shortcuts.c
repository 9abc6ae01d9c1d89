/*
 * What the emulator's shortcuts must not change, in the Test Anything Protocol
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "tests/guest/guest.h"
#include "tests/guest/tap.h"

#include <immintrin.h>
#include <linux/hw_breakpoint.h>
#include <sys/wait.h>

#define CALLS 1000

typedef int Function(void);

static int code_page(size_t offset, const void *code, size_t size)
{
    int fd = memfd_create("code", 0);

    must(!ftruncate(fd, PAGE));
    must(pwrite(fd, code, size, (off_t)offset) == (ssize_t)size);
    return fd;
}

/* mov $value, %eax; ret */
static int page_returning(uint8_t value)
{
    const uint8_t code[] = { 0xb8, value, 0, 0, 0, 0xc3 };

    return code_page(0, code, sizeof(code));
}

static void map_code(uint8_t *at, int fd)
{
    must(mmap(at, PAGE, PROT_READ | PROT_WRITE | PROT_EXEC,
              MAP_SHARED | MAP_FIXED, fd, 0) == at);
}

static void expect_returns(uint8_t *code, int value)
{
    int wrong = 0;

    for (int i = 0; i < CALLS; i++) {
        wrong += ((Function *)code)() != value;
    }
    expect(!wrong, "%d calls did not return %d", wrong, value);
}

/* One page of code jumps to the next, whatever is mapped or written there. */
static void jump_to_another_page(void)
{
    static const uint8_t jump[] = { 0xe9, 0xfb, 0x0f, 0, 0 };
    uint8_t *first = map_anonymous(4 * PAGE, PROT_NONE),
            *second = first + 2 * PAGE;
    int shared = code_page(0, jump, sizeof(jump));

    map_code(first, shared);
    map_code(first + PAGE, page_returning(1));
    map_code(second, shared);
    map_code(second + PAGE, page_returning(2));
    expect_returns(first, 1);
    expect_returns(second, 2);
    expect_returns(first, 1);

    map_code(first + PAGE, page_returning(3));
    expect_returns(first, 3);
    expect_returns(first + PAGE, 3);
    first[PAGE + 1] = 4;
    expect_returns(first, 4);
    expect_returns(first + PAGE, 4);
    tap_case("a linked jump follows its target's mapping and bytes");
}

static void instruction_in_two_pages(void)
{
    static const uint8_t mov = 0xb8;
    uint8_t *pages = map_anonymous(2 * PAGE, PROT_NONE);

    map_code(pages, code_page(PAGE - 1, &mov, 1));
    for (uint8_t value = 1; value <= 2; value++) {
        const uint8_t rest[] = { value, 0, 0, 0, 0xc3 };

        map_code(pages + PAGE, code_page(0, rest, sizeof(rest)));
        expect_returns(pages + PAGE - 1, value);
    }
    tap_case("an instruction follows the mapping of its second page");
}

static void breakpoint_on_cached_target(void)
{
    uint8_t *code = map_anonymous(PAGE, PROT_NONE);
    uint64_t hits;
    int fd;

    map_code(code, page_returning(1));
    expect_returns(code, 1);
    fd = open_event((struct perf_event_attr){ .type = PERF_TYPE_BREAKPOINT,
                                              .bp_type = HW_BREAKPOINT_X,
                                              .bp_addr = (uintptr_t)code,
                                              .bp_len = sizeof(long) });
    expect_returns(code, 1);
    hits = read_event(fd);
    expect(hits == CALLS, "%" PRIu64 " hits", hits);
    close(fd);
    tap_case("a breakpoint stops code that has run before");
}

/* Enough pages for the soft TLB to grow, each different in two processes. */
static void switch_address_spaces(void)
{
    const size_t size = 4096 * PAGE;
    Touched *pages = map_anonymous(size, PROT_READ | PROT_WRITE);
    pid_t child = fork();
    char mine = child ? 'p' : 'c';
    int wrong = 0, status;

    for (int round = 0; round < 50; round++) {
        for (size_t i = 0; i < size; i += PAGE) {
            wrong += pages[i] != (round ? mine : 0);
            pages[i] = mine;
        }
        usleep(1);
    }
    if (!child) {
        _exit(wrong != 0);
    }
    must(waitpid(child, &status, 0) == child);
    expect(!wrong && !status, "%d wrong, status %d", wrong, status);
    tap_case("a process sees only its own pages");
}

typedef struct Outcome {
    uint64_t words[4];
    uint64_t mxcsr;
} Outcome;

typedef void Arithmetic(const uint64_t *a, const uint64_t *b, Outcome *out);

/* clang-format off */
#define ARITHMETIC(X)                               \
    X(addss, x) X(addsd, x) X(addps, x) X(addpd, y) \
    X(subss, x) X(subsd, x) X(subps, y) X(subpd, x) \
    X(mulss, x) X(mulsd, x) X(mulps, x) X(mulpd, y) \
    X(divss, x) X(divsd, x) X(divps, y) X(divpd, x) \
    X(sqrtss, x) X(sqrtsd, x)
/* clang-format on */

#define DEFINE(name, width)                                                   \
    static void name(const uint64_t *a, const uint64_t *b, Outcome *out)      \
    {                                                                         \
        asm volatile("vmovdqu (%1), %%ymm1; vmovdqu (%2), %%ymm2;"            \
                     "ldmxcsr 32(%0);"                                        \
                     "v" #name " %%" #width "mm2, %%" #width "mm1, %%" #width \
                     "mm2;"                                                   \
                     "stmxcsr 32(%0); vmovdqu %%ymm2, (%0)"                   \
                     :                                                        \
                     : "r"(out), "r"(a), "r"(b)                               \
                     : "xmm1", "xmm2", "memory");                             \
    }
ARITHMETIC(DEFINE)

/* Mostly ordinary, but often near an end of the range, as double or float. */
static uint64_t operand(void)
{
    static const uint64_t special[] = {
        0,
        1,
        0x0010000000000000,
        0x0080000000800000,
        0x3fe0000000000000,
        0x3f0000003f000000,
        0x3fefffffffffffff,
        0x3f7fffff3f7fffff,
        0x7fefffffffffffff,
        0x7f7fffff7f7fffff,
        0x7ff0000000000000,
        0x7f8000007f800000,
        0x7ff000007f800001,
    };
    uint64_t bits = (uint64_t)mrand48() << 32 | (uint32_t)mrand48();
    uint64_t signs = bits & 0x8000000080000000;

    if (lrand48() % 2) {
        return signs |
               special[lrand48() % (sizeof(special) / sizeof(*special))];
    }
    return lrand48() % 4 ? (bits & 0x81ffffff81ffffff) | 0x4000000040000000 :
                           bits;
}

/* The host's SSE unit is used only once a result has been inexact. */
static void same_once_inexact(Arithmetic *arithmetic, const char *name)
{
    static const unsigned modes[] = {
        0, 0, _MM_FLUSH_ZERO_ON, _MM_DENORMALS_ZERO_ON, _MM_ROUND_UP,
    };
    int wrong = 0;

    for (unsigned i = 0; i < 10000; i++) {
        Outcome soft = { .mxcsr = _MM_MASK_MASK | modes[i % 5] };
        Outcome hard = { .mxcsr = soft.mxcsr | _MM_EXCEPT_INEXACT };
        uint64_t a[4], b[4];

        for (int word = 0; word < 4; word++) {
            a[word] = operand();
            b[word] = operand();
        }
        arithmetic(a, b, &soft);
        arithmetic(a, b, &hard);
        soft.mxcsr |= _MM_EXCEPT_INEXACT;
        wrong += memcmp(&soft, &hard, sizeof(soft)) != 0;
    }
    expect(!wrong, "%d results differ", wrong);
    tap_case("%s gives softfloat's results and flags", name);
}

int main(void)
{
    jump_to_another_page();
    instruction_in_two_pages();
    breakpoint_on_cached_target();
    switch_address_spaces();
#define TEST(name, width) same_once_inexact(name, #name);
    ARITHMETIC(TEST)
    return tap_end();
}
