/*
 * The cases of "vpmu check"; their programs are in tests/guest/
 *
 * Each PMU costs a boot, so cases share them where they can.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "tools/vpmu/suite.h"

/* These run only if a pattern asks for them. */
#define OPTIONAL_PREFIX "linux/"

#define AMD     "CPU_SUP_AMD"
#define CGROUPS "CGROUP_PERF CGROUP_PIDS"
#define TRACING "FUNCTION_TRACER FTRACE_SYSCALLS BPF_SYSCALL BPF_EVENTS"

#define SKID     "skylake,pmi-skid=200"
#define LATE     "skylake,pmi-late=2,pmi-lost=8,pmi-spurious=4"
#define AMD_LATE "zen,pmi-late=2,pmi-lost=8,pmi-spurious=4"
#define SMALL    "skylake,counters=2,width=32"

#define HAS_PMU    "test -d /sys/bus/event_source/devices/cpu"
#define CORE(name) "perf-core " name

/* Its status would be 0 even if no test had that title. */
#define PERF_TEST(title)   \
    "perf test -v '" title \
    "' 2>&1 | tee /tmp/out; grep -Eq ': (Ok|Skip)' /tmp/out"

static const Case cases[] = {
    { "boot/clean", HAS_PMU, NULL, NULL },
    { "count/instructions", "count", NULL, NULL },
    { "count/task", CORE("task-counts"), NULL, NULL },
    { "count/cpu", CORE("cpu-counts"), NULL, NULL },
    { "enable/ioctl", CORE("enable-and-disable"), NULL, NULL },
    { "enable/exec", CORE("enable-on-exec"), NULL, NULL },
    { "group/read", CORE("group-reads-as-one"), NULL, NULL },
    { "group/size", CORE("group-must-fit"), NULL, NULL },
    { "time/task", CORE("task-times"), NULL, NULL },
    { "time/cpu", CORE("cpu-times"), NULL, NULL },
    { "time/children", CORE("children-times"), NULL, NULL },
    { "inherit/random", "inherit-random 0 6", NULL, NULL },
    { "mux/fair-events", CORE("fair-to-events"), NULL, NULL },
    { "mux/fair-groups", CORE("fair-to-groups"), NULL, NULL },
    { "mux/fair-cpu", CORE("fair-on-a-cpu"), NULL, NULL },
    { "mux/random", "mux-random 0 8", CGROUPS, NULL },
    { "pinned/first", CORE("pinned-comes-first"), NULL, NULL },
    { "pinned/error", CORE("pinned-runs-or-fails"), NULL, NULL },
    { "sample/period", CORE("periods-are-exact"), NULL, NULL },
    { "sample/new-period", CORE("period-changes"), NULL, NULL },
    { "sample/count", CORE("samplers-count"), NULL, NULL },
    { "sample/frequency", CORE("frequency-is-met"), NULL, NULL },
    { "sample/throttle", CORE("throttling-limits-and-ends"), NULL, NULL },
    { "ring/loss", CORE("losses-are-counted"), NULL, NULL },
    { "ring/pause", CORE("paused-output-is-lost"), NULL, NULL },
    { "rdpmc/page", CORE("rdpmc-counts"), NULL, NULL },
    { "uses/all", "event-uses", TRACING, NULL },
    { "cgroup/switch", CORE("cgroups-switch"), CGROUPS, NULL },
    { "cgroup/move", CORE("cgroup-is-entered"), CGROUPS, NULL },
    { "migrate/task", CORE("task-migrates"), NULL, NULL },
    { "hotplug/cpu", CORE("cpu-is-replugged"), "HOTPLUG_CPU", NULL },
    { "hotplug/task", CORE("task-loses-its-cpu"), "HOTPLUG_CPU", NULL },
    /* KASAN holds freed memory back. */
    { "leak/events", CORE("events-are-freed"), "!KASAN", NULL },
    { "race/open", CORE("ids-are-unique"), NULL, NULL },
    { "race/exit", CORE("reads-race-with-exits"), NULL, NULL },
    { "race/control", CORE("control-races-with-migration"), NULL, NULL },

    { "boot/amd", HAS_PMU, AMD, "zen" },
    { "amd/count", CORE("cpu-counts"), AMD, "zen" },
    { "amd/mux", CORE("fair-to-groups"), AMD, "zen" },
    { "amd/sample", CORE("periods-are-exact"), AMD, "zen" },
    { "amd/rdpmc", CORE("rdpmc-counts"), AMD, "zen" },
    { "fault/skid", CORE("periods-are-exact 200"), NULL, SKID },
    { "fault/pmis", CORE("samplers-count"), NULL, LATE },
    { "fault/amd-pmis", CORE("samplers-count"), AMD, AMD_LATE },
    { "boot/narrow", HAS_PMU, NULL, SMALL },
    { "fault/narrow", CORE("samplers-count"), NULL, SMALL },
    { "fault/few", CORE("fair-on-a-cpu"), NULL, SMALL },

    /* What our series adds.  The programs skip themselves elsewhere. */
    { "cgroup-set/selftest", "cgroup_set", CGROUPS, NULL },
    { "cgroup-set/random", "cgroup_set_stress 1 200", CGROUPS, NULL },
    /* It also wants 100,000 switches a second. */
    { "cgroup-set/counts", "cgroup-counts", CGROUPS " !KASAN !LOCKDEP", NULL },
    { "persist/selftest", "persist", NULL, NULL },
    { "persist/random", "persist_stress 1 200", NULL, NULL },

    { "linux/selftests/mmap", "mmap", NULL, NULL },
    { "linux/selftests/remove_on_exec", "remove_on_exec", NULL, NULL },
    { "linux/selftests/sigtrap_threads", "sigtrap_threads", NULL, NULL },
    { "linux/selftests/watermark_signal", "watermark_signal", NULL, NULL },
    { "linux/libperf", "libperf-evsel", NULL, NULL },
    /* Of perf's built-in tests, those that open events. */
    { "linux/perf-test/openat", PERF_TEST("Detect openat syscall event"), NULL,
      NULL },
    { "linux/perf-test/mmap", PERF_TEST("mmap interface"), NULL, NULL },
    { "linux/perf-test/rdpmc", PERF_TEST("User space counter"), NULL, NULL },
    { "linux/perf-test/records", PERF_TEST("PERF_RECORD_* events"), NULL,
      NULL },
    { "linux/perf-test/fields", PERF_TEST("sys_enter_openat event fields"),
      NULL, NULL },
    { "linux/perf-test/breakpoints", PERF_TEST("Breakpoint"), NULL, NULL },
    { "linux/perf-test/watchpoints", PERF_TEST("Watchpoint"), NULL, NULL },
    { "linux/perf-test/bp-modify", PERF_TEST("x86 bp modify"), NULL, NULL },
    { "linux/perf-test/clocks", PERF_TEST("Software clock events"), NULL,
      NULL },
    { "linux/perf-test/tracking", PERF_TEST("dummy software event"), NULL,
      NULL },
    { "linux/perf-test/switch", PERF_TEST("Track with sched_switch"), NULL,
      NULL },
    { "linux/perf-test/times", PERF_TEST("Event times"), NULL, NULL },
    { "linux/perf-test/backward", PERF_TEST("Read backward ring buffer"), NULL,
      NULL },
    { "linux/perf-test/tsc", PERF_TEST("Perf time to TSC"), NULL, NULL },
    { "linux/perf-test/sigtrap", PERF_TEST("Sigtrap"), NULL, NULL },
    { "linux/perf-test/groups", PERF_TEST("Event groups"), NULL, NULL },
    { "linux/perf-test/exit", PERF_TEST("Number of exit events"), NULL, NULL },
};

static bool matches(const char *pattern, const char *name)
{
    g_autofree char *group = g_build_filename(pattern, "*", NULL);

    return g_pattern_match_simple(pattern, name) ||
           g_pattern_match_simple(group, name);
}

GPtrArray *suite_select(GStrv patterns, GError **error)
{
    g_autoptr(GPtrArray) selected = g_ptr_array_new();
    bool wanted[G_N_ELEMENTS(cases)] = { false };

    for (char **pattern = patterns; *pattern; pattern++) {
        g_autofree char *lower = g_ascii_strdown(*pattern, -1);
        bool found = false;

        for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
            if (matches(g_strstrip(lower), cases[i].name)) {
                found = wanted[i] = true;
            }
        }
        if (!found) {
            fail(error, "no case matches '%s'; see \"vpmu check --list '*'\"",
                 *pattern);
            return NULL;
        }
    }
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        if (*patterns ? wanted[i] :
                        !g_str_has_prefix(cases[i].name, OPTIONAL_PREFIX)) {
            g_ptr_array_add(selected, (void *)&cases[i]);
        }
    }
    return g_steal_pointer(&selected);
}
