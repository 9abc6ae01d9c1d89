/*
 * Hold the ground truth and the perf core to the cases of count-cases.S
 *
 * Prints a line for each number that is wrong, and then the totals.  Under
 * detailed timing, "count no-cycles" leaves those out.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "tests/guest/count-cases.h"

#include <fcntl.h>
#include <glob.h>
#include <signal.h>
#include <sys/syscall.h>

#define UNTOUCHED_SIZE (32 * PAGE)
#define OPCODE_RET     0xc3
#define SA_RESTORER    0x04000000

static Arena arena;
static VPMUQuantity quantity;
static int event;

/* Without the C library, whose way back from a handler is its own business. */
static void handle(int signal, void (*handler)(void))
{
    struct {
        void (*handler)(void);
        unsigned long flags;
        void (*restorer)(void);
        unsigned long mask;
    } action = { handler, SA_SIGINFO | SA_ONSTACK | SA_RESTORER, count_restore,
                 0 };

    must(syscall(SYS_rt_sigaction, signal, &action, NULL, 8) == 0);
}

/* The MSI-X table of a virtio device, which reading does not disturb. */
static char *map_mmio(void)
{
    glob_t found;
    char *page;

    must(glob("/sys/bus/pci/drivers/virtio-pci/0*/resource1", 0, NULL,
              &found) == 0);
    page = mmap(NULL, PAGE, PROT_READ, MAP_SHARED,
                open(found.gl_pathv[0], O_RDONLY), 0);
    must(page != MAP_FAILED);
    globfree(&found);
    return page;
}

static bool parent_runs(void)
{
    char text[80];
    FILE *stat;

    snprintf(text, sizeof(text), "/proc/%d/stat", getppid());
    stat = fopen(text, "r");
    must(stat && fgets(text, sizeof(text), stat));
    fclose(stat);
    return strstr(text, ") R ");
}

static void set_up(void)
{
    static char stack[1 << 16];

    pin_to(cpu_count() - 1);
    must(!sigaltstack(&(stack_t){ stack, 0, sizeof(stack) }, NULL));
    handle(SIGTRAP, count_ignore);
    handle(SIGILL, count_skip);
    handle(SIGFPE, count_skip);
    handle(SIGSEGV, count_unprotect);

    arena.untouched = map_anonymous(UNTOUCHED_SIZE, PROT_READ | PROT_WRITE);
    arena.protected = arena.untouched + UNTOUCHED_SIZE - PAGE;
    arena.code = map_anonymous(PAGE, PROT_READ | PROT_WRITE | PROT_EXEC);
    arena.mmio = map_mmio();

    /* The ground truth is the vCPU's, and our parent may not be waiting yet. */
    while (parent_runs()) {
        usleep(100);
    }
}

static uint64_t by_truth(void)
{
    return truth(VPMU_TRUTH_USER, quantity);
}

static uint64_t by_perf(void)
{
    return read_event(event);
}

/* Takes the same path whatever @code is, so that its own share cancels out. */
static __attribute__((noinline)) uint64_t measure(uint64_t (*reader)(void),
                                                  void (*code)(const Arena *))
{
    uint64_t before;

    must(madvise(arena.untouched, UNTOUCHED_SIZE, MADV_DONTNEED) == 0);
    must(mprotect(arena.protected, PAGE, PROT_NONE) == 0);
    memset(arena.code, OPCODE_RET, PAGE);

    asm volatile("" : "+r"(reader), "+r"(code));
    before = reader();
    code(&arena);
    return reader() - before;
}

static bool check(const Case *c, const char *source, uint64_t (*reader)(void))
{
    const char *names[VPMU_QUANTITY_COUNT];
    uint64_t count = measure(reader, c->code) - measure(reader, count_nothing);

#define NAME(id, member) names[id] = #member;
    VPMU_QUANTITIES(NAME)
#undef NAME

    if (count != c->counts[quantity]) {
        printf("%s: %s has %" PRId64 " %s, not %" PRIu64 "\n", c->name, source,
               count, names[quantity], c->counts[quantity]);
    }
    return count == c->counts[quantity];
}

int main(int argc, char **argv)
{
    bool no_cycles = argc > 1 && !strcmp(argv[1], "no-cycles");
    int right = 0, total = 0;

    set_up();
    for (quantity = 0; quantity < EXACT_QUANTITIES; quantity++) {
        struct perf_event_attr attr = event_for(quantity);

        if (no_cycles && quantity == VPMU_CYCLES) {
            continue;
        }
        for (const Case *c = cases_begin; c != cases_end; c++, total++) {
            right += check(c, "the ground truth", by_truth);
        }
        if (attr.config) {
            event = open_event(attr);
            for (const Case *c = cases_begin; c != cases_end; c++, total++) {
                right += check(c, "perf", by_perf);
            }
            close(event);
        }
    }
    printf("%d of %d right\n", right, total);
    return !total || right != total;
}
