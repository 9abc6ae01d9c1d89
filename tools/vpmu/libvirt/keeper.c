/*
 * The keeper: a process that holds the transient domain of one run
 *
 * It is a process of its own so that the domain goes however the runner ends,
 * even under the embedded driver, which has no daemon to notice.  It leaves the
 * calls to libvirt to a child, and cleans up after that.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include <fcntl.h>
#include <ftw.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tools/vpmu/libvirt/connection.h"
#include "tools/vpmu/libvirt/definition.h"
#include "tools/vpmu/libvirt/module.h"

/* With no root, this gets one that lasts as long as the run. */
#define PRIVATE_URI "qemu:///embed"

/* How long libvirt may go on once the run is over. */
#define GRACE_SECONDS 30

#define NO_UUID "00000000-0000-0000-0000-000000000000"

static char *directory_template(void)
{
    g_autofree char *path =
        g_build_filename(g_get_user_runtime_dir(), "vpmu-XXXXXX", NULL);

    return g_canonicalize_filename(path, NULL);
}

static xmlDoc *define(const Launch *launch, const char *directory)
{
    g_autofree char *name = g_path_get_basename(directory);
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    xmlDoc *doc = definition_new(launch->machine, name, true);
    g_auto(GStrv) arguments = NULL;

    /* Take back what libvirt adds that a guest could see. */
    g_strv_builder_add_many(builder, "-uuid", NO_UUID, "-boot", "strict=off",
                            NULL);
    qemu_add_runner(builder, launch->machine, launch->share, directory);
    if (launch->incoming) {
        qemu_add_incoming(builder);
    }
    arguments = g_strv_builder_end(builder);
    definition_add_arguments(xmlDocGetRootElement(doc), arguments);
    return doc;
}

char *keeper_describe(const Machine *machine, const Share *share,
                      GError **error)
{
    g_autofree char *directory = directory_template();
    g_autoptr(xmlDoc) doc =
        define(&(Launch){ .machine = machine, .share = share }, directory);

    return xml_to_string(doc, error);
}

/*
 * The emulator serves the guest the user's files, so it needs the user's
 * permissions, neither more nor fewer.
 */
static bool run_as_user(virConnect *connection, xmlNode *domain, GError **error)
{
    g_autofree char *text = virConnectGetCapabilities(connection);
    g_autoptr(xmlDoc) capabilities = text ? xml_parse(text) : NULL;
    g_autoptr(GPtrArray) models = NULL;

    if (!capabilities) {
        return fail_libvirt(error, "cannot get libvirt's capabilities");
    }
    models = xml_select(xmlDocGetRootElement(capabilities),
                        "host/secmodel/model[. != 'none']");
    for (unsigned i = 0; i < models->len; i++) {
        g_autofree char *model = (char *)xmlNodeGetContent(models->pdata[i]);
        xmlNode *label = xml_add(domain, "seclabel", "model", model, "type",
                                 "none", "relabel", "no");

        if (g_str_equal(model, "dac")) {
            xml_set(label, "type", "static");
            xml_set_text(xml_add(label, "label"), "+%u:+%u", geteuid(),
                         getegid());
        }
    }
    return true;
}

static bool listen_in(int fd, const char *directory, const char *name,
                      GError **error)
{
    struct sockaddr_un address = { .sun_family = AF_UNIX };

    if ((size_t)g_snprintf(address.sun_path, sizeof(address.sun_path), "%s/%s",
                           directory, name) >= sizeof(address.sun_path)) {
        return fail(error,
                    "'%s' is too long to hold sockets; set a shorter "
                    "XDG_RUNTIME_DIR",
                    directory);
    }
    return (bind(fd, (struct sockaddr *)&address, sizeof(address)) == 0 &&
            listen(fd, 1) == 0) ||
           fail_errno(error, "cannot listen on '%s'", address.sun_path);
}

static bool write_file(const char *directory, const char *name,
                       const char *data, size_t size, GError **error)
{
    g_autofree char *path = g_build_filename(directory, name, NULL);
    g_autofree char *parent = g_path_get_dirname(path);

    g_mkdir_with_parents(parent, S_IRWXU);
    return g_file_set_contents_full(path, data, (gssize)size,
                                    G_FILE_SET_CONTENTS_NONE, S_IRUSR | S_IWUSR,
                                    error);
}

static bool fill(const Keeper *keeper, const char *directory, GError **error)
{
    g_autoptr(GMappedFile) initramfs =
        g_mapped_file_new_from_fd(keeper->launch->initramfs, false, error);

    return initramfs &&
           write_file(directory, QEMU_INITRAMFS,
                      g_mapped_file_get_contents(initramfs),
                      g_mapped_file_get_length(initramfs), error) &&
           listen_in(keeper->monitor, directory, QEMU_MONITOR, error) &&
           listen_in(keeper->streams, directory, QEMU_STREAMS, error);
}

static virConnect *connect_privately(const char *directory, GError **error)
{
    /* Nothing that needs another daemon, or that changes the host. */
    static const char settings[] = "stdio_handler = \"file\"\n"
                                   "security_driver = \"none\"\n"
                                   "cgroup_controllers = []\n"
                                   "namespaces = []\n";
    g_autofree char *root = g_uri_escape_string(directory, "/", false);
    g_autofree char *uri = g_strconcat(PRIVATE_URI "?root=", root, NULL);
    g_autofree char *cache = cache_path("libvirt");
    g_autofree char *link = g_build_filename(directory, "cache", NULL);

    if (!write_file(directory, "etc/qemu.conf", settings, strlen(settings),
                    error)) {
        return NULL;
    }
    /* What libvirt has learnt of the emulator is worth keeping, if we can. */
    if (g_mkdir_with_parents(cache, S_IRWXU) == 0 && access(cache, W_OK) == 0 &&
        symlink(cache, link) < 0) {
        fail_errno(error, "cannot create '%s'", link);
        return NULL;
    }
    return connection_open(uri, error);
}

static virConnect *connect_to(const char *uri, xmlNode *domain, GError **error)
{
    g_autoptr(GUri) parts = g_uri_parse(uri, G_URI_FLAGS_PARSE_RELAXED, NULL);
    g_autoptr(virConnect) connection = NULL;

    if (parts && *(g_uri_get_host(parts) ?: "")) {
        fail(error,
             "--connect needs a libvirt on this host, whose files the "
             "command sees, not on '%s'",
             g_uri_get_host(parts));
        return NULL;
    }
    connection = connection_open(uri, error);
    return connection && run_as_user(connection, domain, error) ?
               g_steal_pointer(&connection) :
               NULL;
}

/* A daemon also cleans up if we are killed; the embedded driver cannot. */
static unsigned start_flags(virConnect *connection)
{
    g_autofree char *uri = virConnectGetURI(connection);

    return VIR_DOMAIN_START_PAUSED |
           (uri && strstr(uri, "/embed?") ? 0 : VIR_DOMAIN_START_AUTODESTROY);
}

static virDomain *create(const Keeper *keeper, const char *directory,
                         GError **error)
{
    const char *uri = keeper->launch->machine->uri;
    g_autoptr(xmlDoc) doc = define(keeper->launch, directory);
    g_autoptr(virConnect) connection = NULL;
    g_autofree char *text = NULL;
    virDomain *domain;

    if (!fill(keeper, directory, error)) {
        return NULL;
    }
    connection = g_str_equal(uri, PRIVATE_URI) ?
                     connect_privately(directory, error) :
                     connect_to(uri, xmlDocGetRootElement(doc), error);
    text = connection ? xml_to_string(doc, error) : NULL;
    if (!text) {
        return NULL;
    }
    /* The domain holds on to the connection. */
    domain = virDomainCreateXML(connection, text, start_flags(connection));
    if (!domain) {
        fail_libvirt(error, "cannot start the domain");
    }
    return domain;
}

static int remove_one(const char *path, const struct stat *status, int type,
                      struct FTW *place)
{
    remove(path);
    return 0;
}

/* The standard streams are the command's, and libvirt would log to them. */
static void leave_streams(void)
{
    auto_fd null = open("/dev/null", O_RDWR);

    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++) {
        dup2(null, fd);
    }
}

static void answer(const Keeper *keeper, const char *text)
{
    send(keeper->messages, text, strlen(text), MSG_NOSIGNAL);
}

static _Noreturn void hold_domain(const Keeper *keeper, const char *directory)
{
    GError *error = NULL;
    virDomain *domain;
    sigset_t end;

    prctl(PR_SET_PDEATHSIG, KEEPER_END);
    domain = create(keeper, directory, &error);
    answer(keeper, domain ? KEEPER_READY : error->message);
    if (domain) {
        sigemptyset(&end);
        sigaddset(&end, KEEPER_END);
        TEMP_FAILURE_RETRY(sigwaitinfo(&end, NULL));
        virDomainDestroy(domain);
    }
    _exit(0);
}

/* The runner waits for us, so we must not wait for libvirt for ever. */
static void outlast(pid_t holder)
{
    sigset_t signals;

    sigemptyset(&signals);
    sigaddset(&signals, KEEPER_END);
    sigaddset(&signals, SIGALRM);
    sigaddset(&signals, SIGCHLD);
    for (;;) {
        int number = sigwaitinfo(&signals, NULL);

        if (number == KEEPER_END) {
            kill(holder, KEEPER_END);
            alarm(GRACE_SECONDS);
        } else if (number == SIGALRM) {
            kill(holder, SIGKILL);
        }
        for (pid_t child; (child = waitpid(-1, NULL, WNOHANG)) > 0;) {
            if (child == holder) {
                return;
            }
        }
    }
}

void keeper_run(const Keeper *keeper)
{
    g_autofree char *directory = directory_template();
    g_autoptr(GError) error = NULL;
    pid_t holder;

    leave_streams();
    if (!g_mkdtemp(directory)) {
        fail_errno(&error, "cannot create '%s'", directory);
        answer(keeper, error->message);
        return;
    }
    /*
     * The embedded driver orphans its emulators, and later waits for them to
     * vanish.  In a container, PID 1 may never reap them.
     */
    prctl(PR_SET_CHILD_SUBREAPER, true);
    holder = fork();
    if (holder == 0) {
        hold_domain(keeper, directory);
    } else if (holder > 0) {
        outlast(holder);
    } else {
        fail_errno(&error, "cannot start a process");
        answer(keeper, error->message);
    }
    nftw(directory, remove_one, 16, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
}
