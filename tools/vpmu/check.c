/*
 * "vpmu check": hold a kernel's perf core to the ground truth
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include <inttypes.h>
#include <stdio.h>

#include "tools/agent/agent.h"
#include "tools/vpmu/commands.h"
#include "tools/vpmu/debugger.h"
#include "tools/vpmu/kernel.h"
#include "tools/vpmu/pool.h"
#include "tools/vpmu/report.h"
#include "tools/vpmu/suite.h"
#include "tools/vpmu/trial.h"
#include "tools/vpmu/verdict.h"

/* To "git bisect run", STATUS_ERROR is "skip this commit", and 129 "stop". */
enum {
    STATUS_FAILED = 1,
    STATUS_USAGE = 129,
};

#define MAX_SEEDS  100000
#define MAX_SHARDS 10000
#define MAX_JOBS   512

#define SUITE_GUEST_TIMEOUT   "60"
#define COMMAND_GUEST_TIMEOUT "3600"

/* Waiting for RCU beside busy vCPUs is slow to emulate. */
#define KERNEL_ARGUMENTS "oops=panic rcupdate.rcu_expedited=1"

typedef struct Check {
    TrialOptions common;
    char *junit, *seeds_text, *shard_text, *jobs_text, *gdb, *guest_timeout;
    gboolean list, fail_fast, verbose;

    GPtrArray *chosen; /* Cases, or NULL for the user's command */
    uint64_t first_seed, seeds, shard, shards, jobs;
    int64_t gdb_time, time_limit;

    Subject subject;
    Kconfig *config; /* NULL if it is not known */
    Protocol protocol;
} Check;

static void check_clear(Check *c)
{
    trial_options_clear(&c->common);
    g_free(c->junit);
    g_free(c->seeds_text);
    g_free(c->shard_text);
    g_free(c->jobs_text);
    g_free(c->gdb);
    g_free(c->guest_timeout);
    g_clear_pointer(&c->chosen, g_ptr_array_unref);
    subject_clear(&c->subject);
    g_clear_pointer(&c->config, g_hash_table_unref);
    protocol_clear(&c->protocol);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Check, check_clear)

/* One case on one seed. */
typedef struct Turn {
    const Case *c; /* NULL for the user's command */
    char seed[sizeof("9223372036854775807")];
} Turn;

static unsigned case_count(const Check *c)
{
    return c->chosen ? c->chosen->len : 1;
}

static unsigned turn_count(const Check *c)
{
    return (case_count(c) * c->seeds + c->shards - c->shard) / c->shards;
}

/* The cases of a seed are neighbours, since they share its boots. */
static Turn turn_at(const Check *c, unsigned index)
{
    uint64_t place = index * c->shards + c->shard - 1;
    unsigned which = place % case_count(c);
    Turn turn = { c->chosen ? c->chosen->pdata[which] : NULL, "" };

    snprintf(turn.seed, sizeof(turn.seed), "%" PRIu64,
             c->first_seed + place / case_count(c));
    return turn;
}

static bool parse_options(Check *c, char **argv, GError **error)
{
    const GOptionArg text = G_OPTION_ARG_FILENAME;
    const GOptionEntry entries[] = {
        { "list", 0, 0, G_OPTION_ARG_NONE, &c->list, "Only name the cases",
          NULL },
        { "seeds", 0, 0, text, &c->seeds_text,
          "Run on this many schedules, from --seed on, which here is 1 (1)",
          "N" },
        { "shard", 0, 0, text, &c->shard_text, "Run part I of N", "I/N" },
        { "jobs", 'j', 0, text, &c->jobs_text,
          "Cases to run side by side (one for each processor)", "N" },
        { "fail-fast", 0, 0, G_OPTION_ARG_NONE, &c->fail_fast,
          "Stop at the first failure", NULL },
        { "junit", 0, 0, text, &c->junit, "Write the results in JUnit's XML",
          "FILE" },
        { "guest-timeout", 0, 0, text, &c->guest_timeout,
          "Fail a case at this guest time (" SUITE_GUEST_TIMEOUT
          "; for a command, " COMMAND_GUEST_TIMEOUT ")",
          "SECONDS" },
        { "gdb", 0, 0, text, &c->gdb, GDB_HELP, "SECONDS" },
        { "verbose", 'v', 0, G_OPTION_ARG_NONE, &c->verbose,
          "Show what passing cases print, too", NULL },
        { NULL },
    };
    g_autoptr(GOptionContext) context =
        g_option_context_new("[PATTERN... | -- COMMAND [ARGUMENT...]]");

    g_option_context_set_summary(
        context,
        "Hold a kernel's perf core to the ground truth, or run COMMAND "
        "as the one case.");
    g_option_context_set_description(
        context,
        "The exit status suits \"git bisect run\": 0 if all is well, 1 "
        "if a case fails,\n125 if the kernel cannot be built or tried, "
        "129 for a bad option.");
    g_option_context_add_main_entries(context, entries, NULL);
    return trial_options_parse(&c->common, context, argv, error);
}

static bool parse_shard(Check *c, GError **error)
{
    g_auto(GStrv) parts = g_strsplit(c->shard_text ?: "1/1", "/", 0);

    return (g_strv_length(parts) == 2 &&
            parse_number("", g_strstrip(parts[1]), 1, MAX_SHARDS, &c->shards,
                         NULL) &&
            parse_number("", g_strstrip(parts[0]), 1, c->shards, &c->shard,
                         NULL)) ||
           fail(error, "--shard must be I/N with 1 <= I <= N <= %d, not '%s'",
                MAX_SHARDS, c->shard_text);
}

static bool select_cases(Check *c, GError **error)
{
    const MachineOptions *machine = &c->common.machine;

    if (c->common.command) {
        return !*c->common.words ||
               fail(error, "give either patterns or a command, not both");
    }
    if (machine->cpus || machine->pmu || machine->timing) {
        return fail(error, "the cases choose --cpus, --pmu and --timing "
                           "themselves; those are for a command, after --");
    }
    c->chosen = suite_select(c->common.words, error);
    return c->chosen != NULL;
}

/* Whatever is wrong here would be wrong with any kernel. */
static bool settle_options(Check *c, GError **error)
{
    MachineOptions wanted = c->common.machine;
    g_auto(Machine) machine = { 0 };

    wanted.kernel = NULL;
    c->first_seed = c->seeds = 1;
    c->jobs = MIN(g_get_num_processors(), MAX_JOBS);
    if (!select_cases(c, error) || !parse_shard(c, error) ||
        !machine_init(&machine, &wanted, error) ||
        !parse_number("--seed", wanted.seed, 0, INT64_MAX - MAX_SEEDS,
                      &c->first_seed, error) ||
        !parse_number("--seeds", c->seeds_text, 1, MAX_SEEDS, &c->seeds,
                      error) ||
        !parse_number("--jobs", c->jobs_text, 1, MAX_JOBS, &c->jobs, error) ||
        !parse_guest_time("--gdb", c->gdb, &c->gdb_time, error) ||
        !parse_guest_time("--guest-timeout",
                          c->guest_timeout ?:
                              c->chosen    ? SUITE_GUEST_TIMEOUT :
                                             COMMAND_GUEST_TIMEOUT,
                          &c->time_limit, error)) {
        return false;
    }
    return !c->gdb || turn_count(c) == 1 ||
           fail(error, "--gdb needs one case and one seed");
}

static char *lacking_option(const Check *c, const Case *which)
{
    g_auto(GStrv) needs = g_strsplit(which->needs ?: "", " ", 0);

    for (char **name = needs; c->config && *name; name++) {
        bool barred = **name == '!';

        if (kconfig_has(c->config, *name + barred) == barred) {
            return g_strdup_printf("the kernel %s CONFIG_%s",
                                   barred ? "has" : "lacks", *name + barred);
        }
    }
    return NULL;
}

static char *agent_mode(const Case *which, const char *pmu)
{
    if (which && g_str_has_prefix(which->name, SUITE_BOOT_GROUP)) {
        return AGENT_GUARD_BOOT;
    }
    return pmu && strstr(pmu, ",pmi-") ? AGENT_GUARD_FAULTY : AGENT_GUARD;
}

static JsonObject *run_turn(unsigned index, void *opaque, GError **error)
{
    const Check *c = opaque;
    Turn turn = turn_at(c, index);
    MachineOptions machine = c->common.machine;
    g_autofree char *lack = turn.c ? lacking_option(c, turn.c) : NULL;
    g_autofree char *append =
        g_strjoin(" ", KERNEL_ARGUMENTS, machine.append, NULL);
    char *script[] = { "sh", "-ec", turn.c ? (char *)turn.c->script : "",
                       NULL };
    g_auto(Plan) plan = { 0 };
    g_auto(Outcome) outcome = { 0 };

    if (lack) {
        return verdict_of_skip(lack);
    }
    machine.seed = turn.seed;
    machine.append = append;
    if (turn.c) {
        machine.cpus = SUITE_CPUS;
        machine.pmu = (char *)turn.c->pmu;
    }
    if (!trial_plan(&plan, &c->subject, &machine,
                    agent_mode(turn.c, machine.pmu),
                    turn.c ? script : c->common.command, error)) {
        return NULL;
    }
    plan.gdb_time = c->gdb_time;
    plan.time_limit = c->time_limit;
    /* Snapshots that are used once would only push others out. */
    plan.use_cache = c->seeds == 1 || case_count(c) > 1;
    return trial_run(&plan, c->common.timeout, &outcome, error) ?
               verdict_of_outcome(&outcome) :
               NULL;
}

/* For a shell, and in one line whatever the words hold. */
static char *join_in_line(GStrv words)
{
    GString *line = g_string_new(NULL);

    for (char **word = words; *word; word++) {
        g_autofree char *shown = printable(*word, strlen(*word), "");
        g_autofree char *quoted = shell_join(STRV(*word));
        g_autofree char *escaped = g_strescape(*word, NULL);
        g_autoptr(GString) inside = g_string_new(escaped);

        g_string_replace(inside, "'", "\\'", 0);
        g_string_append(line, word == words ? "" : " ");
        if (g_str_equal(shown, *word)) {
            g_string_append(line, quoted);
        } else {
            g_string_append_printf(line, "$'%s'", inside->str);
        }
    }
    return g_string_free(line, false);
}

static char *replay_command(const Check *c, const Turn *turn)
{
    const MachineOptions *machine = &c->common.machine;
    /* A directory may hold another kernel by then. */
    bool built =
        machine->kernel && g_file_test(machine->kernel, G_FILE_TEST_IS_DIR);
    const char *const options[][2] = {
        { "--kernel", built ? c->subject.image : machine->kernel },
        { "--cpus", machine->cpus },
        { "--memory", machine->memory },
        { "--append", machine->append },
        { "--pmu", machine->pmu },
        { "--timing", machine->timing },
        { "--quantum", machine->quantum },
        { "--root", c->common.root },
        { "--guest-timeout", c->guest_timeout },
        { "--seed", turn->seed },
    };
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_auto(GStrv) words = NULL;

    g_strv_builder_add_many(builder, "vpmu", "check", NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(options); i++) {
        if (options[i][1]) {
            g_strv_builder_add_many(builder, options[i][0], options[i][1],
                                    NULL);
        }
    }
    g_strv_builder_add(builder, turn->c ? turn->c->name : "--");
    if (!turn->c) {
        g_strv_builder_addv(builder, (const char **)c->common.command);
    }
    words = g_strv_builder_end(builder);
    return join_in_line(words);
}

static char *turn_name(const Check *c, const Turn *turn)
{
    g_autofree char *name =
        turn->c ? g_strdup(turn->c->name) : shell_join(c->common.command);

    return c->seeds > 1 ? g_strdup_printf("%s, seed %s", name, turn->seed) :
                          g_steal_pointer(&name);
}

static bool take_verdict(unsigned index, JsonObject *verdict, void *opaque)
{
    Check *c = opaque;
    Turn turn = turn_at(c, index);
    g_autofree char *name = turn_name(c, &turn);
    g_autofree char *replay = replay_command(c, &turn);

    if (protocol_add(&c->protocol, name, replay, verdict) == RESULT_FAIL &&
        c->fail_fast && index + 1 < turn_count(c)) {
        puts("Bail out! --fail-fast");
        return false;
    }
    return true;
}

static int run_turns(Check *c, GError **error)
{
    static const PoolOps ops = { run_turn, take_verdict };
    const unsigned *counts = c->protocol.counts;

    if (!subject_init(&c->subject, c->common.machine.kernel, &c->common,
                      error)) {
        return STATUS_ERROR;
    }
    c->config = kernel_config(c->subject.image);
    protocol_begin(&c->protocol, turn_count(c), c->verbose);
    if (!pool_run(&ops, c, turn_count(c), c->jobs, error)) {
        puts("Bail out!");
        return counts[RESULT_FAIL] ? STATUS_FAILED : STATUS_ERROR;
    }
    protocol_end(&c->protocol);
    if (counts[RESULT_FAIL]) {
        return STATUS_FAILED;
    }
    return counts[RESULT_PASS] || c->shards > 1 ||
                   fail(error, "every case was skipped") ?
               0 :
               STATUS_ERROR;
}

/* However the run has ended, so that no earlier file stands for it. */
static bool write_junit(const Check *c, ReportFile *file, const GError *ending)
{
    g_autofree char *xml =
        protocol_to_junit(&c->protocol, ending ? ending->message : NULL);
    g_autoptr(GError) error = NULL;

    if (!report_file_write_text(file, xml, &error)) {
        notice("%s", error->message);
    }
    return !error;
}

int check_main(char **argv, GError **error)
{
    g_auto(Check) c = { 0 };
    g_autoptr(ReportFile) junit = NULL;
    int status;

    if (!parse_options(&c, argv, error) || !settle_options(&c, error)) {
        return STATUS_USAGE;
    }
    if (c.list) {
        for (unsigned i = 0; i < turn_count(&c); i++) {
            Turn turn = turn_at(&c, i);
            g_autofree char *name = turn_name(&c, &turn);

            puts(name);
        }
        return 0;
    }
    junit = c.junit ? report_file_new(c.junit, error) : NULL;
    if (c.junit && !junit) {
        return STATUS_USAGE;
    }
    status = run_turns(&c, error);
    return !junit || write_junit(&c, junit, *error) || status ? status :
                                                                STATUS_ERROR;
}
