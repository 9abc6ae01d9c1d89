/*
 * A guest that writes at random to the PMU cannot crash, hang or grow QEMU, or
 * make it log; nor can a saved state that is damaged
 *
 * The long tests use the emulator that is built with ASan and UBSan, where the
 * first complaint of either ends it.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include <criterion/criterion.h>
#include <criterion/parameterized.h>

#include "tests/system/machine.h"

#ifdef LONG
#define EMULATOR   "tests/qemu-sanitized"
#define OPERATIONS 10000000
#define DAMAGES    100
#else
#define EMULATOR   NULL
#define OPERATIONS 1000000
#define DAMAGES    12
#endif

#define CPUS 4

/*
 * Translations fill their cache, which is made small enough to overflow, and
 * the guest touches more of its own memory.  Nothing else may grow.
 */
#define TRANSLATION_CACHE ",tb-size=4"
#define MAX_GROWTH_KIB    8192

#define SKYLAKE "Skylake-Client-v4,check=off"
#define ZEN     "EPYC-Milan,check=off,svm=on"

static const struct {
    const char *cpu, *device, *accelerator;
} machines[] = {
    { SKYLAKE, "vpmu,lockstep=on", "tcg" },
    { SKYLAKE, "vpmu,lockstep=on,quantum=100,seed=1,timing=detailed", "tcg" },
    { SKYLAKE, "vpmu,counters=2,width=32", "tcg,thread=multi" },
    { SKYLAKE, "vpmu", "tcg,thread=single" },
    { ZEN, "vpmu,lockstep=on,seed=2,counters=8", "tcg" },
    { ZEN, "vpmu,timing=detailed", "tcg,thread=multi" },
    { "qemu64,svm=on", "vpmu,lockstep=on", "tcg" },
    { SKYLAKE, "vpmu", "tcg,thread=multi" },
};

#define SHARE (OPERATIONS / G_N_ELEMENTS(machines))

static void set_up(void)
{
    /* Freed memory is held back for a while, which would look like growth. */
    g_setenv("ASAN_OPTIONS", "detect_leaks=0:quarantine_size_mb=1", false);
    g_setenv("UBSAN_OPTIONS", "halt_on_error=1:print_stacktrace=1", false);
}

TestSuite(storm, .init = set_up);

/* It is paused.  If @incoming, it waits for a saved state. */
static Machine *create(size_t index, const char *emulator, unsigned operations,
                       bool incoming)
{
    g_autofree char *job = g_strdup_printf("%s %d %u", g_getenv("SEED") ?: "1",
                                           CPUS, operations / CPUS);
    g_autofree char *accelerator =
        g_strconcat(machines[index].accelerator, TRANSLATION_CACHE, NULL);

    return machine_new(.job = job, .cpus = CPUS, .emulator = emulator,
                       .args = ARGS("-cpu", machines[index].cpu, "-device",
                                    machines[index].device, "-accel",
                                    accelerator, "-d", "guest_errors,unimp",
                                    "-kernel", guest_program("storm"),
                                    incoming ? "-incoming" : NULL, "defer"));
}

static Machine *start(size_t index, const char *emulator, unsigned operations)
{
    Machine *machine = create(index, emulator, operations, false);

    qmp(machine, "cont", NULL);
    return machine;
}

/* ASan always begins by saying this of QEMU's coroutines. */
static const char *finish(Machine *machine)
{
    const char *output = machine_finish(machine);

    if (g_regex_match_simple("\\A==\\d+==WARNING: ASan doesn't fully support "
                             "makecontext/swapcontext ",
                             output, 0, 0)) {
        return strchr(output, '\n') + 1;
    }
    return output;
}

static int64_t number_after(const char *text, const char *name, unsigned base)
{
    assert_contains(text, name);
    return g_ascii_strtoll(strstr(text, name) + strlen(name), NULL, base);
}

/* In KiB. */
static int64_t resident_size(Machine *machine)
{
    JsonArray *cpus =
        json_node_get_array(qmp(machine, "query-cpus-fast", NULL));
    g_autofree char *path = g_strdup_printf(
        "/proc/%d/status",
        (int)json_object_get_int_member(json_array_get_object_element(cpus, 0),
                                        "thread-id"));
    g_autofree char *status = NULL;

    cr_assert(g_file_get_contents(path, &status, NULL, NULL));
    return number_after(status, "RssAnon:", 10);
}

static int64_t query_cpu(Machine *machine, int cpu, const char *member)
{
    g_autofree char *path = g_strdup_printf("$.cpus[%d].%s", cpu, member);

    return machine_query(machine, path);
}

/* The monitor is asked all the while, and must keep answering. */
static void await_writes(Machine *machine, int64_t count)
{
    while (query_cpu(machine, 0, "msr-writes") < count) {
        cr_assert(machine_is_on(machine), "%s", machine_output(machine));
        g_usleep(10000);
    }
}

ParameterizedTestParameters(storm, leaves_qemu_unharmed)
{
    static size_t indexes[G_N_ELEMENTS(machines)];

    for (size_t i = 0; i < G_N_ELEMENTS(indexes); i++) {
        indexes[i] = i;
    }
    return cr_make_param_array(size_t, indexes, G_N_ELEMENTS(indexes));
}

ParameterizedTest(size_t *index, storm, leaves_qemu_unharmed)
{
    g_autoptr(Machine) machine = start(*index, EMULATOR, SHARE);
    const char *output;
    int64_t early, growth;

    await_writes(machine, SHARE / CPUS / 16);
    early = resident_size(machine);
    output = finish(machine);
    growth = resident_size(machine) - early;
    cr_log_info("%s %s: grew by %d KiB\n%s", machines[*index].cpu,
                machines[*index].device, (int)growth, output);

    cr_assert_lt(growth, MAX_GROWTH_KIB, "it grew by %d KiB", (int)growth);
    cr_assert(g_regex_match_simple("\\A([a-z]+ [0-9a-f]{8}\n)+status 0\n\\z",
                                   output, 0, 0),
              "it logged:\n%.4000s", output);

    /* It was a storm. */
    cr_assert_geq(number_after(output, "operations", 16), (int64_t)SHARE);
    cr_assert_gt(number_after(output, "nmis", 16), (int64_t)SHARE / 1000);
    cr_assert_gt(number_after(output, "smis", 16), (int64_t)SHARE / 1000);
    cr_assert_eq(number_after(output, "nested", 16) > 0,
                 strstr(machines[*index].cpu, "svm=on") != NULL);
    for (int cpu = 0; cpu < CPUS; cpu++) {
        cr_assert_gt(query_cpu(machine, cpu, "pmis"),
                     (int64_t)SHARE / CPUS / 100);
        cr_assert_gt(query_cpu(machine, cpu, "user.loads-from-l2"), 0);
    }
}

Test(storm, repeats_in_lockstep)
{
    for (size_t i = 0; i < G_N_ELEMENTS(machines); i++) {
        g_autoptr(Machine) plain = NULL;
        g_autoptr(Machine) other = NULL;

        if (!strstr(machines[i].device, "lockstep")) {
            continue;
        }
        plain = start(i, NULL, SHARE / 4);
        other = start(i, EMULATOR, SHARE / 4);
        await_writes(other, SHARE / 4 / CPUS / 8);
        cr_assert_str_eq(finish(plain), finish(other), "%s",
                         machines[i].device);
    }
}

/* In a saved state, a section ends in this byte and its number. */
#define SECTION_FOOTER 0x7e

/* Overwrite part of the first section that is called @name. */
static void damage(GString *state, const char *name, GRand *random)
{
    static const int fills[] = { 0x00, 0x7f, 0x80, 0xff, -1, -1 };
    int fill = fills[g_rand_int_range(random, 0, G_N_ELEMENTS(fills))];
    g_autofree char *label = g_strdup_printf("%c%s", (int)strlen(name), name);
    char *start = memmem(state->str, state->len, label, strlen(label) + 1);
    char footer[5] = { SECTION_FOOTER }, *end;
    int size, count;

    /* Its number comes before the name, and its instance and version after. */
    cr_assert(start, "there is no section %s", name);
    memcpy(footer + 1, start - 4, 4);
    start += strlen(label) + 8;
    end =
        memmem(start, state->str + state->len - start, footer, sizeof(footer));
    cr_assert(end);
    size = (int)(end - start);
    count = 1 << g_rand_int_range(random, 0, (int)g_bit_storage(size));
    count = g_rand_boolean(random) ? count : MIN(count, 4);
    start += g_rand_int_range(random, 0, size - count + 1);
    while (count--) {
        *start++ = (char)(fill < 0 ? g_rand_int(random) : (unsigned)fill);
    }
}

static bool accepts_state(Machine *machine)
{
    qmp(machine, "migrate-incoming",
        "'uri': 'file:state', 'exit-on-error': false");
    for (;; g_usleep(5000)) {
        const char *status = json_object_get_string_member_with_default(
            json_node_get_object(qmp(machine, "query-migrate", NULL)), "status",
            "");

        if (g_str_equal(status, "completed") || g_str_equal(status, "failed")) {
            return g_str_equal(status, "completed");
        }
    }
}

/* The guest may go astray in one that is accepted, but QEMU goes on. */
Test(storm, damaged_state_is_refused_or_harmless)
{
    static const char *const sections[] = { "vpmu", "vpmu-lockstep",
                                            "vpmu-models",
                                            "vpmu-lockstep-tlb" };
    g_autofree char *path =
        g_build_filename(scratch_directory(), "state", NULL);
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    g_autoptr(Machine) source = start(0, NULL, OPERATIONS);
    g_autofree char *saved = NULL;
    unsigned accepted = 0;
    size_t size;

    await_writes(source, 5000);
    qmp(source, "stop", NULL);
    machine_save(source);
    cr_assert(g_file_get_contents(path, &saved, &size, NULL));
    for (unsigned i = 0; i < DAMAGES; i++) {
        g_autoptr(GString) state = g_string_new_len(saved, (gssize)size);
        g_autoptr(Machine) machine = create(0, EMULATOR, OPERATIONS, true);

        damage(state, sections[i % G_N_ELEMENTS(sections)], random);
        cr_assert(g_file_set_contents_full(path, state->str, (gssize)state->len,
                                           0, 0600, NULL));
        if (accepts_state(machine)) {
            accepted++;
            qmp(machine, "cont", NULL);
            g_usleep(200000);
            qmp(machine, "stop", NULL);
            qmp(machine, "query-vpmu", NULL);
        }
    }
    cr_assert(accepted > 0 && accepted < DAMAGES, "%u were accepted", accepted);
}
