/*
 * A policy loop: hold each cgroup to a budget of instructions a second
 *
 *     cgroup-budget INSTRUCTIONS CGROUP-DIRECTORY...
 *
 * Ten times a second, one read() tells what all the cgroups have retired.  One
 * that is in debt is frozen until its budget has paid that off.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include <err.h>
#include <fcntl.h>
#include <linux/perf_cgroup_set.h>
#include <linux/perf_event.h>
#include <signal.h>
#include <stdbool.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <sys/ioctl.h>
#include <unistd.h>

#define ROUNDS_A_SECOND 10

typedef struct Tenant {
    uint64_t id;
    const char *path;
    uint64_t paid; /* the instructions that its budget has covered */
    bool frozen;
} Tenant;

static volatile sig_atomic_t done;

static void stop(int number)
{
    done = true;
}

static int create_set(void)
{
    struct perf_event_attr attr = { .size = sizeof(attr),
                                    .type = PERF_TYPE_HARDWARE,
                                    .config = PERF_COUNT_HW_INSTRUCTIONS,
                                    .pinned = 1,
                                    .disabled = 1 };
    int event = (int)syscall(SYS_perf_event_open, &attr, -1, 0, -1, 0);
    struct perf_cgroup_set_attr set_attr = { .size = sizeof(set_attr),
                                             .nr_events = 1,
                                             .events = (uintptr_t)&event };
    int set;

    if (event < 0) {
        err(1, "cannot count instructions");
    }
    set = ioctl(event, PERF_EVENT_IOC_CGROUP_SET, &set_attr);
    if (set < 0 || ioctl(set, PERF_EVENT_IOC_ENABLE, 0)) {
        err(1, "cannot start a cgroup counter set");
    }
    close(event);
    return set;
}

static Tenant add_tenant(int set, const char *path)
{
    struct perf_cgroup_set_add add = { .fd = open(path, O_RDONLY) };

    if (add.fd < 0 || ioctl(set, PERF_CGROUP_SET_IOC_ADD, &add)) {
        err(1, "cannot add %s", path);
    }
    close(add.fd);
    return (Tenant){ .id = add.id, .path = path };
}

static void freeze(Tenant *tenant, bool frozen)
{
    int directory, file;

    if (tenant->frozen == frozen) {
        return;
    }
    directory = open(tenant->path, O_RDONLY);
    file = openat(directory, "cgroup.freeze", O_WRONLY);
    if (dprintf(file, "%d", frozen) < 0) {
        warnx("cannot write %s/cgroup.freeze", tenant->path);
    } else {
        printf("%s %s\n", frozen ? "froze" : "thawed", tenant->path);
        fflush(stdout);
    }
    close(file);
    close(directory);
    tenant->frozen = frozen;
}

static void apply_policy(Tenant *tenant, uint64_t retired, uint64_t allowance)
{
    bool in_debt = retired - tenant->paid > allowance;

    tenant->paid = in_debt ? tenant->paid + allowance : retired;
    freeze(tenant, in_debt);
}

static int by_id(const void *a, const void *b)
{
    const Tenant *left = a, *right = b;

    return (left->id > right->id) - (left->id < right->id);
}

int main(int argc, char **argv)
{
    const struct sigaction on_signal = { .sa_handler = stop };
    struct perf_cgroup_set_header header;
    int set, count = argc - 2;
    uint64_t budget;
    Tenant *tenants;
    size_t size;
    char *rows, junk;

    if (count < 1 || *argv[1] == '-' ||
        /* NOLINTNEXTLINE(cert-err34-c): too large a budget is as good. */
        sscanf(argv[1], "%" SCNu64 "%c", &budget, &junk) != 1) {
        errx(2, "usage: cgroup-budget INSTRUCTIONS CGROUP-DIRECTORY...");
    }
    set = create_set();
    tenants = calloc(count, sizeof(*tenants));
    for (int i = 0; tenants && i < count; i++) {
        tenants[i] = add_tenant(set, argv[i + 2]);
    }

    /* The header alone tells how much there is to read. */
    if (!tenants || read(set, &header, sizeof(header)) < 0) {
        err(1, "cannot start");
    }
    size = header.size + (size_t)header.nr_rows * header.row_size;
    rows = malloc(size);
    qsort(tenants, count, sizeof(*tenants), by_id);

    sigaction(SIGINT, &on_signal, NULL);
    sigaction(SIGTERM, &on_signal, NULL);
    while (!done && rows && read(set, rows, size) > 0) {
        for (size_t at = header.size; at < size; at += header.row_size) {
            const struct perf_cgroup_set_row *row = (void *)(rows + at);
            Tenant *tenant = bsearch(&(Tenant){ .id = row->id }, tenants, count,
                                     sizeof(*tenants), by_id);

            if (tenant && !(row->flags & PERF_CGROUP_ROW_DEAD)) {
                apply_policy(tenant, row->counts[0].value,
                             budget / ROUNDS_A_SECOND);
            }
        }
        usleep(1000000 / ROUNDS_A_SECOND);
    }
    if (!done) {
        warn("cannot read the counts");
    }

    for (int i = 0; i < count; i++) {
        freeze(&tenants[i], false);
    }
    free(rows);
    free(tenants);
    return !done;
}
