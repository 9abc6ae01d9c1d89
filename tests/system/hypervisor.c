/*
 * libvirt's own daemon, for a Criterion test
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "tests/system/hypervisor.h"

#include <libvirt/libvirt-qemu.h>
#include <signal.h>
#include <sys/prctl.h>
#include <unistd.h>

#define TIME_LIMIT_SECONDS 900
#define POLL_US            10000
#define MAX_DAEMONS        2

static GSubprocess *guardians[MAX_DAEMONS];
static unsigned daemons;

/* The directory that holds the copy, and the home of each daemon. */
static const char *base(void)
{
    static char *path;

    if (!path) {
        g_autoptr(Run) run = host_shell(
            "cd $OUTSIDE; mkdir lib 0 1\n"
            "cp -rL $BUILD/{vpmu,vpmu-libvirt.so,qemu-system-x86_64,firmware} "
            "    $BUILD/tests/guest/{loop,endure} lib\n"
            "(cd $BUILD; cp -rL --parents guest/{bin,init,kernel-patched} "
            "    guest/shell.cpio $OUTSIDE/lib)\n"
            "((UID)) || chown nobody:nogroup ../here 0 1\n"
            "printf %s $PWD");

        assert_status(run, 0);
        path = g_strdup(run->out);
    }
    return path;
}

/* What goes before a command, to run it as the user with that home. */
static char *as_user(unsigned home)
{
    return g_strdup_printf(
        "%s env -i LC_ALL=C LIB=%s/lib PATH=%s/lib:/usr/bin:/usr/sbin "
        "HOME=%s/%u XDG_RUNTIME_DIR=%s/%u "
        "URI=qemu+unix:///session?socket=%s/0/libvirt/libvirt-sock",
        geteuid() ? "" :
                    "setpriv --reuid=nobody --regid=nogroup --clear-groups",
        base(), base(), base(), home, base(), home, base());
}

static Run *shell_in(unsigned home, const char *script)
{
    g_autofree char *prefix = as_user(home);
    g_autofree char *quoted = g_shell_quote(script);
    g_autofree char *line =
        g_strdup_printf("exec %s bash -ec %s", prefix, quoted);

    return host_shell_within(line, TIME_LIMIT_SECONDS);
}

Run *user_shell(const char *script)
{
    return shell_in(0, script);
}

const char *user_output(const char *format, ...)
{
    g_autofree char *script = NULL;
    g_autoptr(Run) run = NULL;
    va_list values;

    va_start(values, format);
    script = g_strdup_vprintf(format, values);
    va_end(values);
    run = user_shell(script);
    assert_status(run, 0);
    return g_intern_string(run->out);
}

/* Emulators leave their parent and its session, but fall to a subreaper. */
static void become_guardian(void *unused)
{
    setsid();
    prctl(PR_SET_CHILD_SUBREAPER, true);
    prctl(PR_SET_PDEATHSIG, SIGTERM);
}

static void stop_daemons(void)
{
    while (daemons) {
        g_subprocess_send_signal(guardians[--daemons], SIGTERM);
        g_subprocess_wait(guardians[daemons], NULL, NULL);
    }
}

static void configure(unsigned home)
{
    g_autofree char *script = g_strdup_printf(
        "mkdir -p ~/.config/libvirt; cd ~/.config/libvirt\n"
        "echo 'stdio_handler = \"file\"' >qemu.conf\n"
        "echo 'host_uuid = \"12345678-0000-4000-8000-%012u\"' >libvirtd.conf",
        home);
    g_autoptr(Run) run = shell_in(home, script);

    assert_status(run, 0);
}

static void keep_quiet(void *unused, virError *error)
{
}

virConnect *hypervisor_start(void)
{
    g_autoptr(GSubprocessLauncher) launcher = g_subprocess_launcher_new(
        G_SUBPROCESS_FLAGS_STDOUT_SILENCE | G_SUBPROCESS_FLAGS_STDERR_SILENCE);
    g_autofree char *prefix = as_user(daemons);
    g_autofree char *script = g_strdup_printf(
        "trap 'while pkill -KILL -P $$; do sleep .01; done' EXIT\n"
        "%s libvirtd & sleep %d & wait -n",
        prefix, TIME_LIMIT_SECONDS);
    g_autofree char *uri = g_strdup_printf(
        "qemu+unix:///session?socket=%s/%u/libvirt/libvirt-sock", base(),
        daemons);
    GSubprocess *guardian;
    virConnect *connection;

    cr_assert_lt(daemons, MAX_DAEMONS);
    configure(daemons);
    g_subprocess_launcher_set_cwd(launcher, "/");
    g_subprocess_launcher_set_child_setup(launcher, become_guardian, NULL,
                                          NULL);
    guardian =
        g_subprocess_launcher_spawn(launcher, NULL, "bash", "-c", script, NULL);
    cr_assert(guardian);
    guardians[daemons++] = guardian;
    atexit(stop_daemons);

    virSetErrorFunc(NULL, keep_quiet);
    g_setenv("LIBVIRT_AUTOSTART", "0", true);
    while (!(connection = virConnectOpen(uri))) {
        cr_assert(g_subprocess_get_identifier(guardian), "no daemon: %s",
                  virGetLastErrorMessage());
        g_usleep(POLL_US);
    }
    return connection;
}

void edit(GString *xml, const char *from, const char *to)
{
    cr_assert_eq(g_string_replace(xml, from, to, 1), 1, "no %s in %s", from,
                 xml->str);
}

GString *domain_xml(const char *options, const char *job)
{
    g_autofree char *arguments = g_strdup_printf("-- \"%s\"", job ?: "");
    g_autofree char *quoted = g_shell_quote(arguments);
    g_autofree char *serial = g_strdup_printf(
        "<serial type='file'><source path='%s/console' append='on'/></serial>",
        scratch_directory());
    GString *xml;

    /* Linux unpacks one archive after another. */
    xml = g_string_new(
        job ? user_output("(cat $LIB/guest/shell.cpio\n"
                          "  cd $LIB; echo endure | cpio --quiet -o -H newc\n"
                          ") >initrd\n"
                          "vpmu domain --memory 160M --initrd initrd %s "
                          "--append %s",
                          options, quoted) :
              user_output("vpmu domain %s", options));
    edit(xml, "<serial type=\"pty\"/>", serial);
    return xml;
}

virDomain *domain_start(virConnect *hypervisor, const GString *xml)
{
    virDomain *domain;

    user_output(": >console");
    domain =
        virDomainCreateXML(hypervisor, xml->str, VIR_DOMAIN_START_VALIDATE);
    assert_virt(domain);
    return domain;
}

static const char *console(void)
{
    g_autofree char *path =
        g_build_filename(scratch_directory(), "console", NULL);
    g_autofree char *contents = NULL;
    g_autoptr(GString) text = NULL;

    cr_assert(g_file_get_contents(path, &contents, NULL, NULL));
    text = g_string_new(contents);
    g_string_replace(text, "\r", "", 0);
    return g_intern_string(text->str);
}

int64_t domain_query(virDomain *domain, const char *path)
{
    g_autofree char *text = NULL;
    g_autoptr(JsonNode) reply = NULL;
    Run run = { 0 };

    cr_assert_eq(virDomainQemuMonitorCommand(
                     domain, "{\"execute\":\"query-vpmu\"}", &text, 0),
                 0, "%s\n%s", virGetLastErrorMessage(), console());
    reply = json_from_string(text, NULL);
    assert_contains(text, "\"return\"");
    run.report =
        json_object_get_object_member(json_node_get_object(reply), "return");
    return report_int(&run, path);
}

void domain_advance(virDomain *domain, int64_t instructions)
{
    const char *path = "$.cpus[0].user.instructions";
    int64_t goal = domain_query(domain, path) + instructions;

    while (domain_query(domain, path) < goal) {
        g_usleep(POLL_US);
    }
}

const char *console_await(virDomain *domain, const char *text)
{
    for (;;) {
        bool active = virDomainIsActive(domain) == 1;
        const char *output = console();

        if (strstr(output, text)) {
            return output;
        }
        cr_assert(active, "no \"%s\" in:\n%s", text, output);
        g_usleep(5 * POLL_US);
    }
}

const char *domain_finish(virDomain *domain)
{
    while (virDomainIsActive(domain) == 1) {
        g_usleep(5 * POLL_US);
    }
    return console_await(domain, "status 0\n");
}
