/*
 * "vpmu run --connect"
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "tests/system/hypervisor.h"

#define NOTHING_LEFT \
    "test -z \"$(find ~ -name initramfs; pgrep -f \"^$LIB/qemu\")\"\n"

Test(connect, a_run_is_the_same_in_every_count)
{
    g_autoptr(Run) run = user_shell(
        "umask 027\n"
        "for how in '' --connect=qemu:///embed{,}; do\n"
        "    echo in | vpmu run $how --cpus 2 --report ~/report sh -c '\n"
        "        perf stat -x, -e instructions:u $0 2>&1 | cut -d, -f1\n"
        "        cat; echo err >&2; exit 3' $LIB/loop 2>&1 || echo $?\n"
        "    grep -o '^  \"cached-boot.*' ~/report\n"
        "    grep '^  \"digest' ~/report >>~/digests\n"
        "done\n"
        "uniq ~/digests | wc -l\n"
        "vpmu run --connect qemu:///embed --cpus 2 touch new\n"
        "stat -c %a new\n" NOTHING_LEFT);

    assert_prints(run, "2000004\nin\nerr\n3\n  \"cached-boot\" : false,\n"
                       "2000004\nin\nerr\n3\n  \"cached-boot\" : false,\n"
                       "2000004\nin\nerr\n3\n  \"cached-boot\" : true,\n"
                       "1\n640\n");
}

static int count_domains(virConnect *hypervisor)
{
    return virConnectListAllDomains(hypervisor, NULL, 0);
}

Test(connect, the_domain_goes_however_the_run_ends)
{
    virConnect *hypervisor = hypervisor_start();
    g_autoptr(Run) run = user_shell(
        "exec 2>&1; mkfifo ~/out\n"
        "start() {\n"
        "    vpmu run --connect $1 sh -c 'echo; while :; do :; done' >~/out &\n"
        "    read <~/out\n"
        "}\n"
        "start $URI; virsh -c $URI list --name | cut -c1-5\n"
        "kill $!; wait $! || echo $?\n" NOTHING_LEFT
        "start $URI; virsh -qc $URI destroy $(virsh -c $URI list --name) &>~/o\n"
        "wait $! || echo $?\n"
        "vpmu run --connect $URI --report ~/report \\\n"
        "    sh -c 'echo c >/proc/sysrq-trigger' 2>~/err || tail -n1 ~/err\n"
        "grep -c msr-writes ~/report\n" NOTHING_LEFT
        "start qemu:///embed; disown; kill -KILL $!\n"
        "until " NOTHING_LEFT "do sleep .1; done\n"
        "start qemu:///embed; disown; kill -KILL $! $(pgrep -s $(pgrep -P $!))\n"
        "while pgrep -f \"^$LIB/qemu\" >/dev/null; do sleep .1; done");

    assert_status(run, 0);
    assert_contains(run->out, "vpmu-\n\n143\n");
    assert_contains(run->out, "125\nvpmu: the guest panicked before the "
                              "command finished\n1\n");
    cr_assert_eq(count_domains(hypervisor), 0);
}

Test(connect, refusals_name_the_cause)
{
    const char *text = user_output(
        "try() { vpmu run \"$@\" true 2>&1 || echo $?; }\n"
        "LIBVIRT_AUTOSTART=0 try --connect $URI\n"
        "try --connect qemu+ssh://elsewhere.invalid/system\n"
        "try --connect qemu:///embed --pmu skylake,counters=77\n"
        "try --connect qemu:///embed --append $'\\1'\n" NOTHING_LEFT);

    assert_contains(text, "cannot connect to libvirt: ");
    assert_contains(text, "not on 'elsewhere.invalid'\n125\n");
    assert_contains(text, "'counters' must be between 2 and 8, not 77");
    assert_contains(text, "XML holds only UTF-8");
}
