/*
 * make install, what it installs besides the programs, and vpmu doctor
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "tests/system/harness.h"

/* Installs into $p, and lists its subcommands in $commands. */
#define INSTALL                                                            \
    "export DESTDIR=$OUTSIDE prefix='/a b,\xc3\xa9'; p=$DESTDIR$prefix\n"  \
    "install='" SOURCE_DIR "/scripts/install'; \"$install\" 2>/dev/null\n" \
    "PATH=$p/bin:$PATH; lib=$p/lib/vpmu\n"                                 \
    "commands=$(vpmu --help | sed -n '/^Commands/,/^$/s/^  \\(\\S*\\).*/\\1/p')\n"

Test(install, runs_wherever_it_is_moved_to)
{
    g_autoptr(Run) run = host_shell(
        INSTALL "mv \"$p\" \"$p=2\"; ls \"$p=2/bin\"\n"
                "find \"$p=2\" -type l -printf '%l\\n' -o ! -perm -444 -print\n"
                "\"$p=2/bin/vpmu\" run --dry-run | grep -c $BUILD || :\n"
                "\"$p=2/bin/vpmu\" run --no-cache perf stat -x, "
                "-e instructions:u $BUILD/tests/guest/loop 2>&1 | cut -d, -f1");

    assert_prints(run, "vpmu\n../lib/vpmu/vpmu\n0\n2000004\n");
}

Test(install, removes_its_own_files_and_no_others)
{
    g_autoptr(Run) run = host_shell(
        INSTALL "cd \"$p\"; touch bin/perf lib/vpmu/{mine,old}\n"
                "echo lib/vpmu/old >>lib/vpmu/manifest\n"
                "\"$install\" 2>/dev/null; test ! -e lib/vpmu/old\n"
                "\"$install\" --remove; find ! -type d | sort\n"
                "\"$install\" --remove 2>&1 | grep -c 'nothing is installed'");

    assert_prints(run, "./bin/perf\n./lib/vpmu/mine\n1\n");
}

Test(install, man_pages_have_every_option)
{
    g_autoptr(Run) run = host_shell(
        INSTALL
        "show() { MANWIDTH=200 man --warnings -M \"$p/share/man\" $1; }\n"
        "for command in $commands; do\n"
        "    show vpmu | grep -q \"vpmu-$command(1)\"\n"
        "    show vpmu-$command >page\n"
        "    vpmu $command --help | grep -o '^  -\\S*' |\n"
        "        while read -r option; do\n"
        "            grep -qF -- \"$option\" page || echo $option\n"
        "        done\n"
        "done\n"
        "show vpmu-run | grep -A1 -e --rwdir | sed 's/^ *//'");

    assert_prints(run, "--rwdir=DIR\nLet the command change the host's DIR\n");
}

/* As bash does on Tab, with the words that readline splits the line into. */
#define COMPLETE                                                         \
    "set +e; . /usr/share/bash-completion/bash_completion\n"             \
    ". \"$p/share/bash-completion/completions/vpmu\"\n"                  \
    "compopt() { :; }; mkdir dir; touch doc\n"                           \
    "tab() {\n"                                                          \
    "    COMP_LINE=\"vpmu $1\" COMP_POINT=$((${#1} + 5)) COMPREPLY=()\n" \
    "    read -ra COMP_WORDS <<<\"${COMP_LINE//=/ = }\"\n"               \
    "    COMP_CWORD=$((${#COMP_WORDS[@]} - 1))\n"                        \
    "    _vpmu; echo $(printf '%s\\n' \"${COMPREPLY[@]}\" | sort -u)\n"  \
    "}\n"

Test(install, completion_knows_commands_options_and_values)
{
    g_autoptr(Run) run = host_shell(
        INSTALL COMPLETE
        "for command in $commands; do\n"
        "    test \"$(tab $command)\" = $command || echo no $command\n"
        "    test \"$(tab \"$command --hel\")\" = --help || echo no --help\n"
        "done\n"
        "tab 'run --cpus 2 -v --rw'; tab 'run --rwdir d'; tab 'run --report=d'\n"
        "tab 'run --timing=d'; tab 'run --cpus d'\n"
        "tab 'run --cpus=2 --tty sha256s'; tab 'run --seed 1 -- sha256s'");

    assert_prints(run, "--rwdir\ndir\ndir doc\ndetailed\n\n"
                       "sha256sum\nsha256sum\n");
}

Test(doctor, finds_this_host_fit)
{
    g_autoptr(Run) run = host_shell("vpmu doctor");

    assert_status(run, 0);
    assert_contains(run->out, "ok       counting in a guest\n");
}

Test(doctor, names_what_stops_every_guest)
{
    static const char *const cases[][2] = {
        { "rm \"$lib/guest/init\"", "vpmu's files: cannot read " },
        { "chmod -x \"$lib/qemu-system-x86_64\"", "the emulator: " },
        { "sed -i s/libslang/libslong/ \"$lib/guest/bin/perf\"",
          "libslong.so.2: cannot open shared object file" },
        { "ulimit -v 1000000", "memory: cannot map 2 GiB of addresses" },
        { "echo >\"$lib/guest/kernel-patched\"", "is neither a bzImage" },
    };

    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *script =
            g_strconcat(INSTALL, cases[i][0], "; vpmu doctor", NULL);
        g_autoptr(Run) run = host_shell(script);

        assert_status(run, 1);
        assert_contains(run->out, "\nFAILED ");
        assert_contains(run->out, cases[i][1]);
        assert_contains(run->out, "To fix: ");
    }
}

Test(doctor, tells_of_limits_and_still_passes)
{
    g_autoptr(Run) run =
        host_shell("touch file; ulimit -n 1024\n"
                   "XDG_CACHE_HOME=$PWD/file TMPDIR=$PWD/none vpmu doctor");

    assert_status(run, 0);
    assert_contains(run->out, "limited  the boot cache: cannot create");
    assert_contains(run->out, "limited  temporary files: ");
    assert_contains(run->out, "limited  open files: a process may have only");
}
