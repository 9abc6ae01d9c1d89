/*
 * A running QEMU and its monitor
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tools/vpmu/emulator.h"
#include "tools/vpmu/signals.h"
#include "tools/vpmu/virt.h"

static void prepare_child(void *parent)
{
    sigset_t keyboard;

    /* QEMU shares our process group, for Ctrl-Z; the rest is ours to act on. */
    sigemptyset(&keyboard);
    sigaddset(&keyboard, SIGHUP);
    sigaddset(&keyboard, SIGINT);
    sigaddset(&keyboard, SIGQUIT);
    /* Past a file size limit, a write should fail rather than kill. */
    sigaddset(&keyboard, SIGXFSZ);
    sigprocmask(SIG_SETMASK, &keyboard, NULL);

    prctl(PR_SET_PDEATHSIG, SIGKILL);
    /* It would take its ROMs from a working directory that guests write. */
    if (getppid() != *(pid_t *)parent || chdir("/") < 0) {
        _exit(STATUS_ERROR);
    }
}

static bool open_channel(int flags, int *ours, int *theirs, GError **error)
{
    int pair[2];

    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | flags, 0, pair) < 0) {
        return fail_errno(error, "cannot create a socket");
    }
    *ours = pair[0];
    *theirs = pair[1];
    return true;
}

static bool spawn(Emulator *e, const Launch *launch, int messages,
                  GError **error)
{
    static const int targets[] = { QEMU_FD_MONITOR, QEMU_FD_STREAMS,
                                   QEMU_FD_INITRAMFS };
    g_auto(GStrv) common = qemu_arguments(launch->machine, launch->share);
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_auto(GStrv) argv = NULL;
    auto_fd monitor = -1;
    auto_fd streams = -1;
    pid_t self = getpid(), pid;

    g_strv_builder_addv(builder, (const char **)common);
    if (launch->incoming) {
        qemu_add_incoming(builder);
    }
    argv = g_strv_builder_end(builder);
    if (!open_channel(0, &e->monitor, &monitor, error) ||
        !open_channel(0, &e->streams, &streams, error) ||
        !g_spawn_async_with_pipes_and_fds(
            NULL, (const char *const *)argv, NULL, G_SPAWN_DO_NOT_REAP_CHILD,
            prepare_child, &self, -1, messages, messages,
            (int[]){ monitor, streams, launch->initramfs }, targets,
            G_N_ELEMENTS(targets), &pid, NULL, NULL, NULL, error)) {
        return false;
    }
    child_adopt(pid, SIGKILL);
    return true;
}

Emulator *emulator_start(const Machine *machine, const Share *share,
                         int initramfs, int snapshot, bool incoming,
                         GError **error)
{
    const Launch launch = { machine, share, initramfs, incoming };
    Emulator *e = g_new(Emulator, 1);
    auto_fd messages = -1;

    *e = (Emulator){ .monitor = -1,
                     .streams = -1,
                     .messages = -1,
                     .lifeline = -1,
                     .snapshot = snapshot,
                     .in_domain = machine->uri != NULL,
                     .partial_line = g_string_new(NULL) };
    /* Messages that overflow their socket are lost, and so hold nothing up. */
    if (!open_channel(SOCK_NONBLOCK, &e->messages, &messages, error) ||
        !(e->in_domain ? virt_start : spawn)(e, &launch, messages, error)) {
        /* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): g_autoptr() frees it. */
        emulator_free(e);
        return NULL;
    }
    return e;
}

/* It goes with a blank, for the next command to take. */
static void send_fd(Emulator *e, int fd)
{
    union {
        struct cmsghdr header;
        char space[CMSG_SPACE(sizeof(fd))];
    } control = { .header = { .cmsg_len = CMSG_LEN(sizeof(fd)),
                              .cmsg_level = SOL_SOCKET,
                              .cmsg_type = SCM_RIGHTS } };
    const struct msghdr message = { .msg_iov = &(struct iovec){ " ", 1 },
                                    .msg_iovlen = 1,
                                    .msg_control = &control,
                                    .msg_controllen = sizeof(control) };

    memcpy(CMSG_DATA(&control.header), &fd, sizeof(fd));
    sendmsg(e->monitor, &message, MSG_NOSIGNAL);
}

/* Make an emulator that libvirt has started behave as our child would. */
static bool supervise(Emulator *e, GError **error)
{
    mode_t mask = umask(0);
    g_autofree char *arguments =
        g_strdup_printf("{\"umask\":%u,\"lifeline\":\"lifeline\"}", mask);
    auto_fd theirs = -1;

    umask(mask);
    if (!open_channel(0, &e->lifeline, &theirs, error)) {
        return false;
    }
    send_fd(e, theirs);
    return emulator_call(e, "getfd", "{\"fdname\":\"lifeline\"}", NULL,
                         error) &&
           emulator_call(e, "vpmu-supervise", arguments, NULL, error);
}

static bool pass_snapshot(Emulator *e, GError **error)
{
    g_autoptr(JsonNode) result = NULL;

    send_fd(e, e->snapshot);
    if (!emulator_call(e, "add-fd", NULL, &result, error)) {
        return false;
    }
    e->snapshot =
        (int)json_object_get_int_member(json_node_get_object(result), "fd");
    return true;
}

bool emulator_await(Emulator *e, GError **error)
{
    return (!e->in_domain || virt_await(e, error)) &&
           emulator_call(e, "qmp_capabilities", NULL, NULL, error) &&
           (!e->in_domain || supervise(e, error)) &&
           (e->snapshot < 0 || pass_snapshot(e, error));
}

void emulator_free(Emulator *e)
{
    close_fd(&e->lifeline);
    child_end();
    close_fd(&e->monitor);
    close_fd(&e->streams);
    close_fd(&e->messages);
    g_free(e->shutdown_reason);
    g_free(e->migration_status);
    g_string_free(e->partial_line, true);
    g_clear_pointer(&e->reply, json_node_unref);
    g_free(e);
}

char *emulator_read_messages(Emulator *e)
{
    char text[4096];
    ssize_t size = read(e->messages, text, sizeof(text));
    /* The device says that for those who run it without us. */
    g_autoptr(GRegex) note =
        g_regex_new(".*\\Q" VPMU_BORROWED_NOTE "\\E\n", G_REGEX_RAW, 0, NULL);

    return g_strchomp(
        g_regex_replace_literal(note, text, MAX(size, 0), 0, "", 0, NULL));
}

static bool explain_death(Emulator *e, GError **error)
{
    int status = child_end();
    g_autofree char *messages = emulator_read_messages(e);

    if (e->in_domain) {
        return fail(error, "the domain was destroyed, or its emulator died");
    }
    g_strdelimit(messages, "\n", ' ');
    /* It may have closed the monitor on its way out, and then met our kill. */
    if (WIFSIGNALED(status) && (WTERMSIG(status) != SIGKILL || !*messages)) {
        return fail(error, "the emulator died (%s)%s%s",
                    g_strsignal(WTERMSIG(status)), *messages ? ": " : "",
                    messages);
    }
    return fail(error, "the emulator failed: %s", messages);
}

static void take_string(char **field, JsonObject *event, const char *name)
{
    JsonObject *data = json_object_get_object_member(event, "data");

    g_free(*field);
    *field = g_strdup(json_object_get_string_member(data, name));
}

static bool take_line(Emulator *e, const char *line, GError **error)
{
    g_autoptr(JsonNode) node = json_from_string(line, NULL);
    JsonObject *object;
    const char *event;

    if (!node || !JSON_NODE_HOLDS_OBJECT(node)) {
        return fail(error, "the emulator's monitor sent malformed JSON");
    }
    object = json_node_get_object(node);
    event = json_object_get_string_member_with_default(object, "event", "");
    if (g_str_equal(event, "SHUTDOWN") ||
        g_str_equal(event, "VPMU_GUEST_ENDED")) {
        take_string(&e->shutdown_reason, object, "reason");
    } else if (g_str_equal(event, "MIGRATION")) {
        take_string(&e->migration_status, object, "status");
    } else if (g_str_equal(event, "VPMU_GUEST_STUCK")) {
        e->stuck = true;
    } else if (g_str_equal(event, "VPMU_GUEST_HELD")) {
        e->held_at = json_object_get_int_member(
            json_object_get_object_member(object, "data"), "time");
    } else if (!*event && !json_object_has_member(object, "QMP")) {
        g_clear_pointer(&e->reply, json_node_unref);
        e->reply = g_steal_pointer(&node);
    }
    return true;
}

bool emulator_receive(Emulator *e, GError **error)
{
    char data[64 * KiB];
    ssize_t size = read(e->monitor, data, sizeof(data));

    if (size <= 0) {
        return (size < 0 && errno == EINTR) || explain_death(e, error);
    }
    for (ssize_t i = 0; i < size; i++) {
        if (data[i] != '\n') {
            g_string_append_c(e->partial_line, data[i]);
        } else if (take_line(e, e->partial_line->str, error)) {
            g_string_truncate(e->partial_line, 0);
        } else {
            return false;
        }
    }
    return true;
}

bool emulator_call(Emulator *e, const char *command, const char *arguments,
                   JsonNode **result, GError **error)
{
    g_autofree char *request =
        g_strdup_printf("{\"execute\":\"%s\",\"arguments\":%s}", command,
                        arguments ? arguments : "{}");
    g_autoptr(JsonNode) reply = NULL;
    JsonObject *object;

    /* If this fails, so does the read, which finds out why. */
    send(e->monitor, request, strlen(request), MSG_NOSIGNAL);
    while (!e->reply) {
        if (!emulator_receive(e, error)) {
            return false;
        }
    }
    reply = g_steal_pointer(&e->reply);
    object = json_node_get_object(reply);
    if (json_object_has_member(object, "error")) {
        object = json_object_get_object_member(object, "error");
        return fail(error, "the emulator refused %s: %s", command,
                    json_object_get_string_member(object, "desc"));
    }
    if (result) {
        *result = json_node_ref(json_object_get_member(object, "return"));
    }
    return true;
}

bool emulator_check_kvm(Emulator *e, GError **error)
{
    g_autoptr(JsonNode) result = NULL;
    g_autofree char *messages = NULL;
    const char *status;

    if (!emulator_call(e, "query-status", NULL, &result, error)) {
        return false;
    }
    status =
        json_object_get_string_member(json_node_get_object(result), "status");
    if (!g_str_equal(status, "internal-error")) {
        return true;
    }
    /* The vCPU's registers follow the reason. */
    messages = g_strdelimit(emulator_read_messages(e), "\n", '\0');
    return fail(error, "KVM cannot run this guest: %s",
                e->in_domain ? "see libvirt's log of the domain" : messages);
}

bool emulator_hold_at(Emulator *e, int64_t ns, GError **error)
{
    g_autofree char *time =
        g_strdup_printf("{\"time\":%" G_GINT64_FORMAT "}", ns);

    e->held_at = 0;
    return emulator_call(e, "vpmu-hold-at", ns ? time : NULL, NULL, error);
}

char *emulator_read_console(Emulator *e, GError **error)
{
    g_autofree char *arguments =
        g_strdup_printf("{\"device\":\"%s\",\"size\":%d,\"format\":\"base64\"}",
                        QEMU_CONSOLE_ID, QEMU_CONSOLE_SIZE);
    g_autoptr(JsonNode) result = NULL;
    g_autofree char *text = NULL;
    size_t size, kept = 0;

    if (!emulator_call(e, "ringbuf-read", arguments, &result, error)) {
        return NULL;
    }
    text = (char *)g_base64_decode(json_node_get_string(result), &size);
    for (size_t i = 0; i < size; i++) {
        if (text[i] != '\r') {
            text[kept++] = text[i];
        }
    }
    return printable(text, kept, "\n\t");
}
