/*
 * For the programs that exercise the guest's perf core
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "tests/guest/events.h"
#include "tests/guest/tap.h"

#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>

struct perf_event_attr complete_attr(struct perf_event_attr attr)
{
    attr.size = sizeof(attr);
    attr.exclude_kernel = attr.type != PERF_TYPE_TRACEPOINT;
    attr.read_format =
        PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
    return attr;
}

int try_event(struct perf_event_attr attr, pid_t pid, int cpu, int group,
              unsigned long flags)
{
    attr = complete_attr(attr);
    return (int)syscall(SYS_perf_event_open, &attr, pid, cpu, group, flags);
}

int own_event(struct perf_event_attr attr, int cpu, int group)
{
    int fd = try_event(attr, 0, cpu, group, 0);

    must(fd >= 0);
    return fd;
}

bool take_reading(int fd, Reading *reading)
{
    ssize_t size = read(fd, reading, sizeof(*reading));

    must(size == 0 || size == sizeof(*reading));
    return size;
}

uint64_t count_of(int fd)
{
    Reading reading;

    must(take_reading(fd, &reading));
    return reading.count;
}

struct perf_event_attr nth_event(unsigned n)
{
    return event_for(n % EXACT_QUANTITIES);
}

struct perf_event_mmap_page *map_event(int fd, size_t data_pages)
{
    void *page = mmap(NULL, (1 + data_pages) * PAGE, PROT_READ | PROT_WRITE,
                      MAP_SHARED, fd, 0);

    must(page != MAP_FAILED);
    return page;
}

/* This is volatile because the kernel writes to it. */
PageReading read_page(const volatile struct perf_event_mmap_page *page)
{
    PageReading r;
    uint32_t lock;

    do {
        lock = page->lock;
        r = (PageReading){ page->offset, page->time_enabled, page->index };
        if (r.index) {
            unsigned shift = 64 - page->pmc_width;
            uint64_t value = __builtin_ia32_rdpmc((int)r.index - 1);

            r.count += (int64_t)(value << shift) >> shift;
        }
    } while (page->lock != lock);
    return r;
}

void work(uint64_t cycles)
{
    /* PAUSE lets the guest's time pass at little cost to the host. */
    enum {
        CYCLES_PER_ROUND = 4 * 140 + 10
    };
    uint64_t rounds = cycles / CYCLES_PER_ROUND + 1;

    asm volatile("    sub $128, %%rsp\n" /* past the red zone */
                 "    jmp 2f\n"
                 "1:  ret\n"
                 "2:  call 1b\n"
                 "    push %0; pop %0\n"
                 "    cmp %0, (%%rsp)\n"
                 "    pause; pause; pause; pause\n"
                 "    test %0, %0; jz 1b\n"
                 "    nop\n"
                 "    dec %0; jnz 2b\n"
                 "    add $128, %%rsp"
                 : "+r"(rounds)
                 :
                 : "cc");
}

uint64_t total_truth(VPMUTruthGroup group, unsigned index)
{
    static int cpus;
    uint64_t total = 0;

    cpus = cpus ?: cpu_count();
    for (int cpu = cpus - 1; cpu >= 0; cpu--) {
        pin_to(cpu);
        total += truth(group, index);
    }
    return total;
}

pid_t spawn(void (*function)(void))
{
    pid_t pid = fork();

    must(pid >= 0);
    if (!pid) {
        function();
        _exit(0);
    }
    return pid;
}

void wait_for(pid_t pid)
{
    int status;

    must(waitpid(pid, &status, 0) == pid && status == 0);
}

int new_cgroup(unsigned number)
{
    char path[64];
    int fd;

    /* Any write here also hands down the implicit controller, perf_event. */
    write_text(CGROUP_ROOT "/cgroup.subtree_control", "+pids");
    snprintf(path, sizeof(path), CGROUP_ROOT "/events-%u", number);
    must(mkdir(path, 0755) == 0 || errno == EEXIST);
    fd = open(path, O_RDONLY);
    must(fd >= 0);
    return fd;
}

void write_text(const char *path, const char *text)
{
    int fd = open(path, O_WRONLY);

    if (fd < 0 || write(fd, text, strlen(text)) < 0) {
        err(2, "%s", path);
    }
    close(fd);
}

void scan_line(const char *path, const char *key, const char *format, ...)
{
    FILE *file = fopen(path, "r");
    va_list arguments;
    char line[256];

    if (!file) {
        err(2, "%s", path);
    }
    do {
        if (!fgets(line, sizeof(line), file)) {
            errx(2, "%s has no line for '%s'", path, key);
        }
    } while (strncmp(line, key, strlen(key)) != 0);
    fclose(file);

    va_start(arguments, format);
    must(vsscanf(line + strlen(key), format, arguments) > 0);
    va_end(arguments);
}

int run_seeds(int argc, char **argv, void (*run)(unsigned seed))
{
    unsigned first, count;

    if (argc != 3) {
        errx(2, "usage: %s FIRST-SEED SEEDS", argv[0]);
    }
    first = parse_number(argv[1]);
    count = parse_number(argv[2]);
    for (unsigned i = 0; i < count; i++) {
        seed_dice(first + i);
        run(first + i);
    }
    return tap_end();
}

static uint64_t dice;

void seed_dice(uint64_t seed)
{
    dice = fold(0, seed);
}

unsigned roll(unsigned limit)
{
    dice = fold(dice, 1);
    return (dice >> 32) % limit;
}

uint64_t fold(uint64_t digest, uint64_t value)
{
    /* 2^64 divided by the golden ratio spreads each bit upwards. */
    digest = (digest + value + 1) * UINT64_C(0x9e3779b97f4a7c15);
    return digest ^ digest >> 29;
}
