/*
 * Domains that boot a real Debian, and the widest ones
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "tests/system/hypervisor.h"

#define POLL_US 200000

#define AGENT "virsh -c $URI qemu-agent-command debian "

/* disk.qcow2 is as new afterwards, and "loop" can be a disk too. */
static void fetch_debian(void)
{
    g_autoptr(Run) run = host_shell(
        "test -f root.qcow2 ||\n"
        "    install -m644 $BUILD/tests/debian-disk/{root.qcow2,vmlinuz,*.img} .");

    assert_status(run, 0);
    user_output("qemu-img create -qf qcow2 -F qcow2 -b root.qcow2 disk.qcow2\n"
                "cp $LIB/loop .; truncate -s 64K loop");
}

/* It knows nothing of vpmu. */
static const char own[] =
    "<domain type='qemu'><name>debian</name><memory unit='MiB'>512</memory>"
    "<os><type arch='x86_64' machine='q35'>hvm</type>"
    "<kernel>$PWD/vmlinuz</kernel><initrd>$PWD/initrd.img</initrd>"
    "<cmdline>root=/dev/vda rw console=ttyS0</cmdline></os>"
    "<features><acpi/><apic/></features>"
    "<devices><emulator>/usr/bin/qemu-system-x86_64</emulator>"
    "<disk type='file'><driver type='qcow2'/><source file='$PWD/disk.qcow2'/>"
    "<target dev='vda'/></disk>"
    "<disk type='file'><source file='$PWD/loop'/><target dev='vdb'/></disk>"
    "<interface type='user'><model type='virtio'/></interface>"
    "<serial type='file'><source path='$PWD/console'/></serial>"
    "<channel type='unix'><source mode='bind' path='$PWD/agent'/>"
    "<target type='virtio' name='org.qemu.guest_agent.0'/></channel>"
    "<graphics type='vnc' socket='$PWD/vnc'/>"
    "</devices></domain>";

/* Repeat a script until it succeeds, and return what it prints. */
static const char *eventually(const char *script)
{
    return user_output("for try in {1..600}; do\n"
                       "    ! { %s; } >out 2>&1 || exec cat out\n"
                       "    sleep 1\n"
                       "done; cat out console >&2; false",
                       script);
}

/* Returns the process, as guest-exec-status takes it. */
static const char *start_by_agent(const char *script)
{
    return user_output(AGENT "'{\"execute\":\"guest-exec\",\"arguments\":"
                             "{\"path\":\"/bin/sh\",\"arg\":[\"-c\",\"%s\"],"
                             "\"capture-output\":true}}' | jq -jc .return",
                       script);
}

static const char *run_by_agent(const char *script)
{
    g_autofree char *await = g_strdup_printf(
        AGENT "'{\"execute\":\"guest-exec-status\",\"arguments\":%s}' |\n"
              "jq -er '.return | select(.exited) | .\"out-data\" | @base64d'",
        start_by_agent(script));

    return eventually(await);
}

#define COUNT_THE_LOOP                    \
    "cp /dev/vdb /loop; chmod +x /loop; " \
    "perf stat -x, -e instructions:u /loop 2>&1 | cut -d, -f1"

Test(large, debians_own_kernel_and_perf_count_in_a_users_own_domain)
{
    virConnect *hypervisor = hypervisor_start();
    g_autoptr(GString) xml = NULL;
    virDomain *domain;
    int64_t before;

    fetch_debian();
    xml = g_string_new(user_output("echo \"%s\" | vpmu domain --from -", own));
    domain = domain_start(hypervisor, xml);

    eventually(
        "virsh -c $URI domifaddr debian --source agent | grep 10.0.2.15");
    cr_assert_str_eq(run_by_agent(COUNT_THE_LOOP), "2000004\n\n");
    cr_assert_str_eq(
        user_output("perl -MIO::Socket::UNIX -e "
                    "'print scalar readline IO::Socket::UNIX->new(q(vnc))'"),
        "RFB 003.008\n");

    before = domain_query(domain, "$.cpus[0].user.instructions");
    start_by_agent("sleep 1; reboot -f");
    while (domain_query(domain, "$.cpus[0].user.instructions") >= before) {
        g_usleep(POLL_US);
    }
}

static const char *boot_debian(virConnect *hypervisor, bool disturb)
{
    g_autofree char *state =
        g_build_filename(scratch_directory(), "state", NULL);
    g_autoptr(GString) xml = NULL;
    virDomain *domain;

    fetch_debian();
    xml = domain_xml("--cpus 2 --memory 512M --disk disk.qcow2 "
                     "--kernel vmlinuz --initrd initrd.img "
                     "--append 'systemd.run=\"perf stat -a ls -R /etc/udev\" "
                     "systemd.show_status=1 "
                     "systemd.run_success_action=poweroff-force'",
                     NULL);
    domain = domain_start(hypervisor, xml);
    if (disturb) {
        console_await(domain, "Welcome to");
        assert_virt(virDomainSave(domain, state) == 0);
        cr_assert_not(strstr(console_await(domain, ""), "insn per cycle"));
        assert_virt(virDomainRestore(hypervisor, state) == 0);
    }
    while (virDomainIsActive(domain) == 1) {
        g_usleep(POLL_US);
    }
    return console_await(domain, "insn per cycle");
}

Test(large, debian_boots_the_same_way_twice_though_it_is_saved)
{
    virConnect *hypervisor = hypervisor_start();
    const char *calm = boot_debian(hypervisor, false);
    const char *disturbed = boot_debian(hypervisor, true);

    cr_assert_str_eq(calm, disturbed, "%s\n\n%s", calm, disturbed);
}

Test(large, domains_of_272_vcpus_count_on_the_last)
{
    static const char *const options[] = {
        "--memory 1G --cpus 272",
        "--memory 1G --cpus 272 --mode parallel",
    };
    virConnect *hypervisor = hypervisor_start();

    for (size_t i = 0; i < G_N_ELEMENTS(options); i++) {
        g_autoptr(GString) xml =
            domain_xml(options[i], "nproc; taskset -c 271 /endure 3");
        const char *console = domain_finish(domain_start(hypervisor, xml));

        assert_contains(console, "272\n");
        assert_contains(console, "instructions in equal rounds");
    }
}

Test(large, a_run_of_272_vcpus_is_the_same_in_a_domain)
{
    cr_assert_str_eq(
        user_output(
            "for how in '' --connect=qemu:///embed; do\n"
            "    vpmu run $how --no-cache --cpus 272 --report ~/r nproc\n"
            "    jq -e .digest ~/r >>~/digests\n"
            "done; uniq ~/digests | wc -l"),
        "272\n272\n1\n");
}
