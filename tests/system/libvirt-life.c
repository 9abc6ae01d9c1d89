/*
 * The life of a domain: what libvirt does to it loses no count and no sample
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "tests/system/hypervisor.h"

#include <inttypes.h>

#include "tests/system/endurance.h"

/* More than the boot and perf's own start retire in user mode. */
#define INTO_THE_RECORD 100000000
#define A_FEW_SAMPLES   (5 * PERIOD)

#define USER_INSTRUCTIONS "$.cpus[0].user.instructions"

static const char *state_path(void)
{
    g_autofree char *path =
        g_build_filename(scratch_directory(), "state", NULL);

    return g_intern_string(path);
}

static void step(virDomain *domain)
{
    assert_virt(virDomainResume(domain) == 0);
    domain_advance(domain, A_FEW_SAMPLES);
    assert_virt(virDomainSuspend(domain) == 0);
}

/* It is left paused, as it was. */
static void save_and_restore(virDomain *domain)
{
    int64_t before = domain_query(domain, USER_INSTRUCTIONS);

    assert_virt(virDomainSave(domain, state_path()) == 0);
    assert_virt(virDomainRestore(virDomainGetConnect(domain), state_path()) ==
                0);
    cr_assert_eq(domain_query(domain, USER_INSTRUCTIONS), before);
}

static void go_on_and_revert(virDomain *domain)
{
    int64_t before = domain_query(domain, USER_INSTRUCTIONS);
    virDomainSnapshot *snapshot =
        virDomainSnapshotCreateXML(domain, "<domainsnapshot/>", 0);

    assert_virt(snapshot);
    step(domain);
    assert_virt(virDomainRevertToSnapshot(snapshot, 0) == 0);
    cr_assert_eq(domain_query(domain, USER_INSTRUCTIONS), before);
    assert_virt(virDomainSnapshotDelete(snapshot, 0) == 0);
}

/* The first is to be paused in the middle of its record. */
static virDomain *disturb(virConnect *hypervisor, const GString *xml)
{
    virDomain *domain = domain_start(hypervisor, xml);

    domain_advance(domain, INTO_THE_RECORD);
    assert_virt(virDomainSuspend(domain) == 0);
    step(domain);
    save_and_restore(domain);
    step(domain);
    go_on_and_revert(domain);
    cr_assert_not(strstr(console_await(domain, ""), "equal rounds"));
    assert_virt(virDomainResume(domain) == 0);
    return domain;
}

static GString *xml_with_disk(const char *options, const char *job)
{
    g_autofree char *all = g_strconcat("--disk disk.qcow2 ", options, NULL);

    user_output("qemu-img create -qf qcow2 disk.qcow2 8M");
    return domain_xml(all, job);
}

Test(life, lockstep_runs_identically_through_suspend_save_and_revert)
{
    virConnect *hypervisor = hypervisor_start();
    g_autoptr(GString) xml =
        xml_with_disk("--cpus 2", "taskset 1 " RECORD("3000"));
    const char *calm = domain_finish(domain_start(hypervisor, xml));

    assert_nothing_lost(calm);
    cr_assert_str_eq(domain_finish(disturb(hypervisor, xml)), calm);
}

static virDomain *migrate(virDomain *domain, virConnect *destination)
{
    g_autofree char *uri =
        g_strdup_printf("unix://%s/migration", scratch_directory());
    virTypedParameter parameter = { .field = VIR_MIGRATE_PARAM_URI,
                                    .type = VIR_TYPED_PARAM_STRING,
                                    .value.s = uri };
    virDomain *moved = virDomainMigrate3(domain, destination, &parameter, 1,
                                         VIR_MIGRATE_LIVE | VIR_MIGRATE_UNSAFE);

    assert_virt(moved);
    cr_assert_neq(virDomainIsActive(domain), 1);
    return moved;
}

static void survive_everything(const char *mode)
{
    virConnect *here = hypervisor_start(), *there = hypervisor_start();
    g_autoptr(GString) xml = xml_with_disk(mode, RECORD(""));
    virDomain *domain;

    edit(xml, "<vcpu>", "<vcpu current='1'>");
    domain = migrate(disturb(here, xml), there);
    domain_advance(domain, A_FEW_SAMPLES);
    assert_virt(virDomainSetVcpusFlags(domain, 2, VIR_DOMAIN_AFFECT_LIVE) == 0);
    assert_nothing_lost(domain_finish(domain));
}

Test(life, a_parallel_record_survives_migration_and_hotplug_too)
{
    survive_everything("--cpus 2 --mode parallel --pmu zen");
}

Test(life, a_lockstep_record_survives_migration_and_hotplug_too)
{
    survive_everything("--cpus 2");
}

/* Why libvirt cannot restore the state after @script has changed a copy. */
static const char *refusal(virConnect *hypervisor, const char *script)
{
    g_autofree char *path = g_strconcat(state_path(), "-changed", NULL);

    user_output("cp state state-changed; state=state-changed; %s", script);
    cr_assert_lt(virDomainRestore(hypervisor, path), 0, "%s", script);
    return g_intern_string(virGetLastErrorMessage());
}

Test(life, another_pmu_refuses_a_saved_state)
{
    virConnect *hypervisor = hypervisor_start();
    g_autoptr(GString) xml = domain_xml("--pmu skylake,counters=4", "sleep 1d");

    assert_virt(virDomainSave(domain_start(hypervisor, xml), state_path()) ==
                0);
    assert_contains(
        refusal(hypervisor, "sed -i '0,/counters=4/s//counters=6/' $state"),
        "saved with skylake,counters=4,");
    assert_virt(virDomainRestore(hypervisor, state_path()) == 0);
}

Test(life, the_device_does_not_overrule_state_off)
{
    g_autoptr(GString) xml = domain_xml("", NULL);

    edit(xml, "<pmu state=\"on\"", "<pmu state=\"off\"");
    cr_assert_not(virDomainCreateXML(hypervisor_start(), xml->str, 0));
    assert_contains(virGetLastErrorMessage(), "pmu=off contradicts");
}

/* The boot sector writes "!" to the serial port, and spins. */
Test(life, a_disk_boots_by_itself)
{
    virConnect *hypervisor = hypervisor_start();
    g_autoptr(GString) xml = NULL;

    user_output("printf '\\xba\\xf8\\x03\\xb0!\\xee\\xeb\\xfe' >disk\n"
                "truncate -s 510 disk; printf '\\x55\\xaa' >>disk\n"
                "truncate -s 1M disk");
    xml = domain_xml("--memory 64M --kernel none --disk disk", NULL);
    console_await(domain_start(hypervisor, xml), "!");
}

/* As virt-install would make it, but for SPICE, and for the two lines. */
static const char ordinary[] =
    "<domain type='qemu'><name>plain</name><memory unit='MiB'>160</memory>"
    "<os><type arch='x86_64' machine='$MACHINE'>hvm</type>"
    "<kernel>$LIB/guest/kernel-patched</kernel>"
    "<initrd>$LIB/guest/shell.cpio</initrd><cmdline>console=ttyS0 quiet -- "
    "\\\"perf stat -x, -e instructions:u true; sleep 1d\\\"</cmdline></os>"
    "<features><acpi/><apic/><pmu state='$STATE'/></features>"
    "<devices><emulator>$LIB/qemu-system-x86_64</emulator>"
    "<disk type='file'><driver type='qcow2'/><source file='$PWD/disk.qcow2'/>"
    "<target dev='vda'/></disk>"
    "<disk device='cdrom'><target dev='sda' bus='sata'/></disk>"
    "<interface type='user'><model type='virtio'/></interface>"
    "<interface type='user'/>"
    "<serial type='file'><source path='$PWD/console'/></serial>"
    "<channel type='unix'><source mode='bind' path='$PWD/agent'/>"
    "<target type='virtio' name='org.qemu.guest_agent.0'/></channel>"
    "<graphics type='vnc' socket='$PWD/vnc' passwd='secret'/>"
    "<input type='tablet' bus='usb'/><sound model='ich9'/>"
    "<rng model='virtio'><backend model='random'>/dev/urandom</backend></rng>"
    "</devices></domain>";

static virDomain *start_ordinary(virConnect *hypervisor, const char *settings)
{
    g_autoptr(GString) xml = g_string_new(
        user_output("qemu-img create -qf qcow2 disk.qcow2 8M; %s; echo \"%s\"",
                    settings, ordinary));

    return domain_start(hypervisor, xml);
}

Test(life, an_ordinary_domain_needs_only_the_emulator_and_the_feature)
{
    virConnect *hypervisor = hypervisor_start();
    virDomain *domain = start_ordinary(hypervisor, "MACHINE=q35 STATE=on");

    cr_assert(g_regex_match_simple("^[1-9]\\d+,,instructions:u",
                                   console_await(domain, ",100.00"),
                                   G_REGEX_MULTILINE, 0));
    cr_assert_str_eq(
        user_output(
            "grep Seccomp: /proc/$(cat ~/libvirt/qemu/run/plain.pid)/status"),
        "Seccomp:\t2\n");
    assert_virt(virDomainDestroy(domain) == 0);

    domain = start_ordinary(hypervisor, "MACHINE=pc STATE=off");
    console_await(domain, "<not supported>,,instructions:u");
    assert_contains(user_output("! vpmu stat --connect $URI plain 2>&1"),
                    "the domain has no PMU");
}

Test(life, stat_shows_the_tallies_and_a_reboot_resets_them)
{
    g_autoptr(GString) xml = domain_xml("--cpus 2", "/endure 100; sleep 1d");
    virDomain *domain = domain_start(hypervisor_start(), xml);
    g_autofree char *expected = NULL;
    int64_t user[2];

    console_await(domain, "equal rounds");
    assert_virt(virDomainSuspend(domain) == 0);
    user[0] = domain_query(domain, USER_INSTRUCTIONS);
    user[1] = domain_query(domain, "$.cpus[1].user.instructions");
    cr_assert_gt(user[0] + user[1], 100000000);
    expected = g_strdup_printf(
        "since the last reset:\nvCPU instructions:u pmis\n"
        " 0 %" PRId64 " 0\n 1 %" PRId64 " 0\n all %" PRId64 " 0\n\n"
        "in the last 0.000000 s:\nvCPU instructions:u pmis\n"
        " 0 0 0\n 1 0 0\n all 0 0\n",
        user[0], user[1], user[0] + user[1]);
    cr_assert_str_eq(
        user_output("vpmu stat --connect $URI vpmu -I .01 --count 2"
                    " -e instructions:u,pmis | tr -s ' ' |"
                    " sed 's/^At.*time, //'"),
        expected);
    cr_assert_eq(g_ascii_strtoll(user_output("vpmu stat -c $URI --json 1 | jq "
                                             "'.cpus[1].user.instructions'"),
                                 NULL, 10),
                 user[1]);
    assert_contains(user_output("! vpmu stat -c $URI vpmu -e bogus:u 2>&1"),
                    "no quantity is called 'bogus'");
    assert_contains(user_output("! vpmu stat -c $URI other 2>&1"),
                    "no domain with matching name 'other'");

    assert_virt(virDomainReset(domain, 0) == 0);
    while (domain_query(domain, USER_INSTRUCTIONS)) {
        g_usleep(1000);
    }
    cr_assert_eq(domain_query(domain, "$.cpus[1].kernel.instructions"), 0);
    user_output(": >console");
    assert_virt(virDomainResume(domain) == 0);
    console_await(domain, "equal rounds");
}

/* A later snapshot makes no number fall, so only libvirt's events tell. */
Test(life, stat_adds_up_intervals_and_starts_afresh_after_a_revert)
{
    g_autoptr(GString) xml = xml_with_disk("", "while :; do :; done");

    assert_virt(virDomainSuspend(domain_start(hypervisor_start(), xml)) == 0);
    user_output(
        "v() { virsh -qc $URI $1 vpmu $2; }\n"
        "stat=\"vpmu stat -c $URI vpmu -e instructions\"\n"
        "total() { $stat | awk '/all/ { print $2 }'; }\n"
        "step() {\n"
        "    old=$(total); v resume\n"
        "    while [ $(total) = $old ]; do sleep .05; done; v suspend\n"
        "}\n"
        "await() {\n"
        "    until [ \"$(awk '/reset/ { n = 0 } /all/ { v[n++] = $2 } END {\n"
        "        for (i = 1; i < n; i++) sum += v[i]\n"
        "        printf \"%%s+%%.0f\", v[0], sum }' log)\" = $1 ]\n"
        "    do kill -0 $!; sleep .05; done\n"
        "}\n"
        "step; a=$(total); v snapshot-create-as a\n"
        "step; b=$(total); v snapshot-create-as b; v snapshot-revert a\n"
        ": >log; timeout 60 $stat -I .05 >log 2>&1 & trap 'kill $!' EXIT\n"
        "await $a+0\n"
        "v snapshot-revert b; await $b+0\n"
        "step; await $b+$(($(total) - b))\n"
        "v snapshot-revert a; await $a+0");
}

Test(life, the_documented_recipe_keeps_a_password)
{
    start_ordinary(hypervisor_start(), "MACHINE=q35 STATE=off");
    assert_contains(
        user_output("export LIBVIRT_DEFAULT_URI=$URI\n"
                    "virsh dumpxml --inactive --security-info plain |\n"
                    "    vpmu domain --from - | virsh define /dev/stdin\n"
                    "virsh dumpxml --inactive --security-info plain"),
        "passwd='secret'");
}

Test(life, a_kvm_domain_boots_on_its_own_model_under_tcg)
{
    g_autoptr(GString) xml =
        domain_xml("--pmu zen", "grep -ow -e Milan -e svm /proc/cpuinfo");

    edit(xml, "type=\"qemu\"", "type='kvm'");
    edit(xml, "check=\"none\">",
         "check='full'><feature policy='require' name='svm'/>"
         "<maxphysaddr mode='emulate' bits='46'/>");
    scratch_write("own", xml->str);
    g_string_assign(xml, user_output("vpmu domain --from own --mode parallel"));
    assert_contains(domain_finish(domain_start(hypervisor_start(), xml)),
                    "Milan\nsvm\n");
}
