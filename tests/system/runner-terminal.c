/*
 * Terminal sessions, driven through a pseudo-terminal
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include <sys/ioctl.h>
#include <unistd.h>

#include "tests/system/harness.h"

static GSubprocess *process;
static GString *screen;
static int master;

/* Runs @command, and then says how it ended and if the terminal is restored. */
static void begin(const char *command)
{
    g_autofree char *script = g_strdup_printf(
        "trap : INT; modes=$(stty -g); status=0; %s || status=$?\n"
        "test $modes = $(stty -g); echo restored, status $status.",
        command);

    screen = g_string_new(NULL);
    process = host_shell_on_terminal(script, &master);
}

/* Reads up to @text.  The script's time limit ends a wait that is in vain. */
static void expect(const char *text)
{
    gssize start = (gssize)screen->len;
    char byte;

    while (!g_str_has_suffix(screen->str + start, text)) {
        cr_assert_eq(read(master, &byte, 1), 1, "no \"%s\" in:\n%s", text,
                     screen->str);
        g_string_append_c(screen, byte);
    }
}

static void type(const char *keys)
{
    cr_assert_eq(write(master, keys, strlen(keys)), (ssize_t)strlen(keys));
}

static void end(void)
{
    close(master);
    g_subprocess_wait(process, NULL, NULL);
}

TestSuite(terminal, .fini = end);

Test(terminal, no_command_opens_a_shell)
{
    struct winsize size = { .ws_row = 50, .ws_col = 132 };

    begin("SHELL=/bin/sh vpmu run");
    expect("# ");
    type("stty size; tty\r");
    expect("24 80\r\n/dev/pts/0\r\n# ");

    type("until stty size | grep 132; do sleep 0.1; done\r");
    cr_assert_eq(ioctl(master, TIOCSWINSZ, &size), 0);
    expect("50 132\r\n# ");

    type("sh -c 'echo $((6 * 7)); exec sleep 999'\r");
    expect("42\r\n");
    type("\003");
    expect("# ");

    type("exit 5\r");
    expect("vpmu: a terminal session is not repeatable\r\nrestored, status 5.");
}

Test(terminal, last_output_is_not_lost)
{
    begin("vpmu run --tty seq 5000");
    expect("4999\r\n5000\r\nvpmu: a terminal session");
}

Test(terminal, idle_time_is_real)
{
    /* Skipping it would finish the sleep. */
    begin("vpmu run --tty true; vpmu run --tty --timeout 2 sleep 10");
    expect("restored, status 124.");
}

Test(terminal, shares_its_snapshot_with_commands)
{
    begin("vpmu run true; vpmu run -v --tty true");
    expect("vpmu: restored /");
    expect("restored, status 0.");
}

Test(terminal, escape_keys_end_the_session)
{
    begin("vpmu run --tty sh -c 'echo ready; sleep 999'");
    expect("ready");
    type("\035\035\035");
    expect("restored, status 130.");
}

Test(terminal, is_restored_after_a_panic)
{
    begin("vpmu run --tty sh -c 'echo c >/proc/sysrq-trigger'");
    expect("restored, status 255.");
}

Test(terminal, command_stays_repeatable)
{
    begin("vpmu run --verify sh -c 'test ! -t 0 && head -1 | tr a-z A-Z'");
    type("typed\r");
    expect("TYPED\r\nvpmu: verify: the two runs are identical");
    expect("restored, status 0.");
}

Test(terminal, ctrl_c_ends_a_command)
{
    begin("vpmu run sh -c 'echo ready; cat'");
    expect("ready");
    type("\003");
    expect("restored, status 130.");
}
