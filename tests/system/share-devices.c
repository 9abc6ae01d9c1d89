/*
 * vpmu-root-pci and vpmu-streams-pci without the runner
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include <gio/gunixsocketaddress.h>

#include "hw/host/protocol.h"
#include "tests/system/machine.h"

#define STREAMS                                                           \
    "-device", "vpmu,lockstep=on", "-chardev", "socket,id=s,path=socket", \
        "-device", "vpmu-streams-pci,chardev=s"

#define PEER_TIMEOUT 120

Test(devices, bad_options_are_named)
{
    static const char *const cases[][2] = {
        { "vpmu-streams-pci", "'chardev' property is required" },
        { "{'driver':'vpmu-root-pci','writable':['tmp']}",
          "'tmp' is not an absolute" },
        { "{'driver':'vpmu-root-pci','writable':['/a%zz']}",
          "percent-encoded" },
        { "{'driver':'vpmu-root-pci','writable':['/proc']}",
          "write to '/proc'" },
    };

    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *error =
            machine_refusal(.job = "true",
                            .args = ARGS("-device", cases[i][0]));

        assert_contains(error, cases[i][1]);
    }
}

Test(devices, the_root_outlasts_a_mount_and_blocks_migration)
{
    g_autoptr(Machine) machine =
        machine_new(.job = "mount -t virtiofs " VPMU_TAG_ROOT " /tmp && "
                           "echo $((6 * 7)) >/tmp/run/a && umount /tmp && "
                           "mount -t virtiofs " VPMU_TAG_ROOT
                           " /tmp && cat /tmp/run/?*",
                    .args = ARGS("-device", "vpmu,lockstep=on", "-device",
                                 "vpmu-root-pci"));

    qmp(machine, "cont", NULL);
    assert_contains(machine_finish(machine), "42\n");
    assert_contains(qmp_error(machine, "migrate", "'uri':'file:state'"),
                    "has mounted " VPMU_TAG_ROOT);
}

static GSocket *listen_for_streams(void)
{
    g_autofree char *path =
        g_build_filename(scratch_directory(), "socket", NULL);
    g_autoptr(GSocketAddress) address = g_unix_socket_address_new(path);
    GSocket *listener =
        g_socket_new(G_SOCKET_FAMILY_UNIX, G_SOCKET_TYPE_STREAM, 0, NULL);

    cr_assert(g_socket_bind(listener, address, true, NULL) &&
              g_socket_listen(listener, NULL));
    g_socket_set_timeout(listener, PEER_TIMEOUT);
    return listener;
}

/* Let @machine run until it asks for its job. */
static GSocket *await_read(GSocket *listener, Machine *machine)
{
    GSocket *peer = g_socket_accept(listener, NULL, NULL);
    VPMUMessage message;

    cr_assert(peer);
    g_socket_set_timeout(peer, PEER_TIMEOUT);
    qmp(machine, "cont", NULL);
    cr_assert_eq(
        g_socket_receive(peer, (char *)&message, sizeof(message), NULL, NULL),
        sizeof(message));
    cr_assert_eq(message.type, VPMU_MESSAGE_READ);
    cr_assert_eq(message.stream, VPMU_STREAM_JOB);
    return peer;
}

static void send_bytewise(GSocket *peer, const void *data, size_t size)
{
    for (size_t i = 0; i < size; i++) {
        cr_assert_eq(g_socket_send(peer, (char *)data + i, 1, NULL, NULL), 1);
    }
}

static const char read_job[] =
    "mount -t virtiofs " VPMU_TAG_STREAMS " /tmp && ! cat /tmp/stdout && "
    "{ dd if=/tmp/job count=1 || :; }";

Test(devices, a_pending_read_holds_the_guest_and_is_migrated)
{
    const VPMUMessage answer = { VPMU_MESSAGE_DATA, VPMU_STREAM_JOB, 7 };
    const char *time = "$.guest-time";
    g_autoptr(GSocket) listener = listen_for_streams();
    g_autoptr(Machine) first =
        machine_new(.job = read_job, .args = ARGS(STREAMS));
    g_autoptr(GSocket) first_peer = await_read(listener, first);
    g_autoptr(Machine) second =
        machine_new(.job = read_job,
                    .args = ARGS(STREAMS, "-incoming", "defer"));
    g_autoptr(GSocket) second_peer = NULL;

    qmp(first, "stop", NULL);
    machine_save(first);
    machine_load(second);
    second_peer = await_read(listener, second);
    cr_assert_eq(machine_query(second, time), machine_query(first, time));

    /* One gets its answer while it is stopped, and one while it waits. */
    send_bytewise(first_peer, &answer, sizeof(answer));
    send_bytewise(first_peer, "answer\n", answer.size);
    qmp(first, "cont", NULL);
    send_bytewise(second_peer, &answer, sizeof(answer));
    send_bytewise(second_peer, "answer\n", answer.size);
    assert_contains(machine_finish(first), "answer\n");
    assert_contains(machine_finish(second), "answer\n");
    cr_assert_eq(machine_query(second, time), machine_query(first, time));
}

Test(devices, a_peer_that_talks_nonsense_fails_the_read)
{
    const VPMUMessage unasked = { VPMU_MESSAGE_DATA, VPMU_STREAM_STDIN, 0 };
    g_autoptr(GSocket) listener = listen_for_streams();
    g_autoptr(Machine) machine =
        machine_new(.job = read_job, .args = ARGS(STREAMS));
    g_autoptr(GSocket) peer = await_read(listener, machine);
    const char *console;

    send_bytewise(peer, &unasked, sizeof(unasked));
    console = machine_finish(machine);
    assert_contains(console, "the peer broke the protocol");
    assert_contains(console, "Input/output error\n");
}
