/*
 * What "vpmu domain" prints
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "tests/system/harness.h"

#define OWN                                                             \
    "<!-- mine -->\n"                                                   \
    "<domain type=\"qemu\">\n"                                          \
    "  <name>caf\u00e9</name>\n"                                        \
    "  <description>  a &amp; b\n</description>\n"                      \
    "  <memory>262144</memory>\n\n"                                     \
    "  <os><type arch=\"x86_64\">hvm</type></os>\n"                     \
    "  <features>\n"                                                    \
    "    <acpi/>\n"                                                     \
    "  </features>\n"                                                   \
    "  <devices>\n"                                                     \
    "    <emulator>/usr/bin/qemu-system-x86_64</emulator>\n"            \
    "    <interface type=\"user\"><alias name=\"ua-n\"/></interface>\n" \
    "  </devices>\n"                                                    \
    "</domain>\n"

#define SHELL_FUNCTIONS                                   \
    "get() { xmllint --xpath \"string($1)\" out; }\n"     \
    "valid() {\n"                                         \
    "    vpmu domain \"$@\" >out\n"                       \
    "    virt-xml-validate out domain &>log || cat log\n" \
    "}\n"

Test(xml, every_kind_of_machine_validates)
{
    g_autoptr(Run) run = host_shell(
        SHELL_FUNCTIONS
        "truncate -s 1M raw; qemu-img create -qf qcow2 a.QCOW2 1M\n"
        "valid --cpus 272 --pmu zen,counters=4 --timing detailed --seed 7\n"
        "get '//node()[starts-with(@value, \"vpmu\")]/@value'\n"
        "valid --cpus 272 --mode parallel --disk raw; get //disk/driver/@type\n"
        "valid --kernel none --disk a.QCOW2; get //disk/driver/@type");

    assert_prints(run, "vpmu,counters=4,timing=detailed,lockstep=on,"
                       "quantum=10000,seed=7,pace=on\nraw\nqcow2\n");
}

Test(xml, text_stays_text)
{
    g_autoptr(Run) run = host_shell(
        SHELL_FUNCTIONS "t='<a b=\"&amp;\u00e9%s'; touch \"$t\"\n"
                        "valid --name \"$t\" --disk \"$t\" --append \"$t\"\n"
                        "get //name; basename \"$(get //source/@file)\"\n"
                        "get //cmdline | grep -o '<.*'");

    assert_prints(run, "<a b=\"&amp;\u00e9%s\n<a b=\"&amp;\u00e9%s\n"
                       "<a b=\"&amp;\u00e9%s\n");
}

Test(xml, a_users_own_gains_two_lines_however_it_was_saved)
{
    g_autoptr(Run) run = NULL;

    scratch_write("own", OWN);
    run = host_shell(
        SHELL_FUNCTIONS
        "valid --from own; diff own out | grep '^[<>]' | sed \"s|$BUILD||\"\n"
        "sed 's/$/\\r/; 1s/^/\\xef\\xbb\\xbf/' own | vpmu domain --from - |\n"
        "    cmp out\n"
        "iconv -f utf-8 -t utf-16 own | vpmu domain --from - | cmp out\n"
        "vpmu domain --from out | cmp out");
    assert_prints(run,
                  ">     <pmu state=\"on\"/>\n"
                  "<     <emulator>/usr/bin/qemu-system-x86_64</emulator>\n"
                  ">     <emulator>/qemu-system-x86_64</emulator>\n");
}

Test(xml, options_shape_the_pmu_of_a_users_own)
{
    g_autoptr(Run) run = NULL;

    scratch_write("own", OWN);
    run = host_shell(
        SHELL_FUNCTIONS
        "q='xmlns:q=\"http://libvirt.org/schemas/domain/qemu/1.0\"'\n"
        "sed -i \"s|type=.qemu.>|type='kvm'><cpu mode='host-passthrough'/>|\n"
        "    s|</domain>|<q:commandline $q><q:env name='A'/></q:commandline>&|"
        "\" own\n"
        "valid --from own --mode lockstep --pmu zen 2>err; cut -d: -f3 err\n"
        "get /domain/@type; get //cpu/model; cp out own\n"
        "valid --from own --seed 5 2>err; grep -o '\"vpmu,.*\"' out");
    assert_prints(run, " its clock follows the host's\n its UUID is random\n"
                       " it has a network interface\nqemu\nEPYC-Milan\n"
                       "\"vpmu,lockstep=on,quantum=10000,seed=5,pace=on\"\n");
}

Test(xml, kvm_is_chosen_only_when_asked_and_keeps_a_model_that_can_do)
{
    g_autoptr(Run) run = NULL;

    scratch_write("own", OWN);
    run = host_shell(
        SHELL_FUNCTIONS
        "show() {\n"
        "    valid --mode kvm \"$@\" 2>err; grep -c 'nor repeatable' err\n"
        "    get 'concat(/domain/@type, \" \", //cpu/@mode, \" \",\n"
        "                count(//node()[@value = \"vpmu\"]))'\n"
        "}\n"
        "show --cpus 272; show --from own\n"
        "sed s/host-passthrough/host-model/ out >own; show --from own");
    assert_prints(run, "1\nkvm host-passthrough 1\n1\nkvm host-passthrough 1\n"
                       "1\nkvm host-model 1\n");
}

Test(xml, links_are_not_followed)
{
    g_autoptr(Run) run =
        host_shell(SHELL_FUNCTIONS
                   "touch file; ln -s file link\n"
                   "valid --disk link --kernel link --initrd $PWD/link\n"
                   "for p in source/@file kernel initrd; do get //$p; done |\n"
                   "    sed \"s|^$PWD||\"");

    assert_prints(run, "/link\n/link\n/link\n");
}

Test(xml, a_users_kernel_keeps_its_defences_on_real_hardware)
{
    g_autoptr(Run) run = host_shell(
        "touch k; for mode in parallel kvm; do\n"
        "    echo $mode; vpmu domain --kernel k --mode $mode >out 2>err\n"
        "    grep -Eo 'mitigations=off|nokaslr' out || :\n"
        "done");

    assert_prints(run, "parallel\nmitigations=off\nnokaslr\nkvm\n");
}

Test(xml, a_model_stays_if_it_was_chosen_and_can_do)
{
    g_autoptr(Run) run = NULL;

    scratch_write("own", OWN);
    run = host_shell(
        SHELL_FUNCTIONS
        "show() {\n"
        "    sed \"s|type=.qemu.>|type='$1'><cpu check='full'><model>$2</model>"
        "<feature policy='require' name='svm'/>"
        "<maxphysaddr mode='emulate' bits='46'/></cpu>|\" own >in\n"
        "    valid --from in \"${@:3}\" 2>err\n"
        "    echo $(for p in @mode @check model feature/@name maxphysaddr/@bits; do\n"
        "        get \"//cpu/$p\"; done)\n"
        "}\n"
        "for m in {qemu,kvm}{32,64}; do show kvm $m --mode kvm; done | uniq\n"
        "show kvm EPYC-Milan --mode kvm\n"
        "show qemu EPYC-Milan --mode kvm\n"
        "show kvm EPYC-Milan --mode parallel\n"
        "show kvm EPYC-Milan --mode parallel --pmu k8\n"
        "show kvm qemu64 --mode parallel\n"
        "show qemu qemu64 --mode parallel");
    assert_prints(run, "host-passthrough\n"
                       "full EPYC-Milan svm 46\n"
                       "host-passthrough\n"
                       "custom none EPYC-Milan svm\n"
                       "custom none qemu64 x2apic\n"
                       "custom none Skylake-Client-noTSX-IBRS x2apic\n"
                       "full qemu64 svm 46\n");
}

Test(xml, an_earlier_device_is_replaced_and_its_losses_named)
{
    g_autoptr(Run) run = host_shell(
        SHELL_FUNCTIONS
        "vpmu domain --mode parallel --pmu zen,width=48 >own\n"
        "for d in vpmu,seed=7,timing=flat seed=7,driver=vpmu vpmu-other '{' \\\n"
        "         '{\"seed\": 7, \"driver\": \"vpmu\"}'; do\n"
        "    sed \"s|.vpmu,width=48.|'$d'|\" own >in\n"
        "    valid --from in --timing detailed 2>&1\n"
        "    grep -c '\"-device' out; grep -o 'vpmu,[^\"]*' out\n"
        "done");

#define REPLACED \
    "vpmu: the new -device vpmu drops: seed=7\n1\nvpmu,timing=detailed\n"
#define ADDED "2\nvpmu,timing=detailed\n"
    assert_prints(run, REPLACED REPLACED ADDED ADDED REPLACED);
}

Test(xml, a_users_namespaces_are_no_obstacle)
{
    g_autoptr(Run) run = NULL;

    scratch_write("own", OWN);
    run = host_shell(
        "sed -i \"s|type=.qemu.>|xmlns:qemu='urn:other' &<metadata>"
        "<x:a xmlns:x='http://example.com/caf\u00e9'/></metadata>|\" own\n"
        "vpmu domain --from own --timing detailed >out\n"
        "grep -o 'example.com/[^\"]*' out\n"
        "xmllint --xpath 'namespace-uri(/domain/child::*[last()])' out 2>err");
    assert_prints(run, "example.com/caf\u00e9\n"
                       "http://libvirt.org/schemas/domain/qemu/1.0\n");
}

Test(xml, lockstep_warns_of_a_vsock)
{
    g_autoptr(Run) run =
        host_shell("vpmu domain | sed 's|<devices>|&<vsock/>|' |\n"
                   "    vpmu domain --from - --mode lockstep 2>&1 >out");

    assert_prints(
        run, "vpmu: this domain will not repeat exactly: it has a vsock\n");
}

Test(xml, refusals_name_the_cause)
{
    static const char *const cases[][2] = {
        { "--from missing", "cannot open 'missing': No such file" },
        { "--from .", "cannot read '.'" },
        { "--from /dev/zero", "cannot read '/dev/zero'" },
        { "--from <(head -n9 own)", "line 10: Premature end" },
        { "--from <(echo '<pool/>')", "holds <pool>, not" },
        { "--from <(sed s/x86_64/s390x/ own)", "not an x86 domain" },
        { "--from <(sed s/qemu/kvm/ own)", "is a KVM domain: give --mode" },
        { "--from <(sed s/qemu/xen/ own)", "of type 'xen'" },
        { "--from own --cpus 2", "--from changes only the PMU" },
        { "--name a/b", "--name must be one line" },
        { "--name $'\\xff'", "XML holds only UTF-8" },
        { "--disk .", "cannot read '.': Is a directory" },
        { "--disk disguised", "begins like a qcow2 image" },
        { "--kernel none", "--kernel none needs --disk" },
        { "--kernel missing", "cannot read 'missing'" },
        { ">/dev/full", "cannot write the XML" },
    };

    scratch_write("own", OWN);
    scratch_write("disguised", "QFI\xfb");
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *line = g_strconcat("vpmu domain ", cases[i][0], NULL);
        g_autoptr(Run) run = host_shell(line);

        assert_status(run, 125);
        assert_contains(run->err, cases[i][1]);
        cr_assert_str_empty(run->out);
    }
}
