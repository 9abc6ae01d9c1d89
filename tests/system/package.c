/*
 * From a git URL and no network to a package, and from that to a user's counts
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "tests/system/harness.h"

#define STEP_SECONDS 3600

static void step(const char *script)
{
    g_autoptr(Run) run = host_shell_within(script, STEP_SECONDS);

    cr_assert_eq(run->status, 0, "%s\nstatus %d\n%s%s", script, run->status,
                 run->out + MAX(run->out_size, 3000) - 3000, run->err);
}

/* Like QEMU's own releases, the tarball has a wheel of meson. */
#define SOURCES                                                     \
    "cp -a $BUILD/source/qemu/ qemu; mkdir -p qemu/python/wheels\n" \
    "wheel=$PWD/qemu/python/wheels/meson-1-py3-none-any.whl\n"      \
    "(cd $BUILD/source/meson\n"                                     \
    " python3 -m zipfile -c $wheel mesonbuild meson*-info)\n"       \
    "tar -cf qemu.tar qemu; rm -r qemu"

/* Of the cache only ccache is left, which changes nothing but the time. */
#define BUILD                                                                \
    "git clone -q 'file://" SOURCE_DIR "' clone; cd clone\n"                 \
    "unset MAKEFLAGS; export XDG_CACHE_HOME=$OUTSIDE; mkdir $OUTSIDE/vpmu\n" \
    "ln -s $(realpath $BUILD/source/qemu/../../ccache) $OUTSIDE/vpmu\n"      \
    "unshare -rn ./configure --qemu-source ../qemu.tar \\\n"                 \
    "    --linux-source $BUILD/source/linux --prefix $OUTSIDE/usr\n"         \
    "unshare -rn make install deb\n"                                         \
    "mv build/vpmu_*_amd64.deb ../vpmu.deb\n"                                \
    "cd ..; rm -rf clone qemu.tar $OUTSIDE/vpmu"

/* In a new Debian, which gets its own QEMU and perf only afterwards. */
static const char session[] =
    "set -ex; useradd -m user\n"
    "job() { su -l user -c 'mkdir -p work && cd work && vpmu doctor >&2 &&\n"
    "    vpmu run -- perf stat -x, -e instructions -o counts -- ls /home &&\n"
    "    vpmu run --cpus 2 -- perf record -qe instructions:u -c 100000 /loop &&\n"
    "    vpmu run -- perf script -F event | wc -l &&\n"
    "    vpmu run -- perf stat -x, -e instructions:u /loop 2>&1 | cut -d, -f1'\n"
    "}\n"
    "job >/results\n"
    "apt-get -qy install qemu-system-x86 linux-perf\n"
    "job >>/results\n"
    "perf --version; qemu-system-x86_64 --version\n"
    "apt-get -qy purge vpmu; find /usr /etc -name '*vpmu*' >>/results\n";

#define INSTALL                                                                \
    "mirror=$(<$BUILD/mirror); mirror=${mirror:-$(apt-get indextargets \\\n"   \
    "    --format '$(REPO_URI)' 'Label: Debian' | head -1)}\n"                 \
    "mmdebstrap --variant=minbase --include=./vpmu.deb \\\n"                   \
    "    --hook-dir=/usr/share/mmdebstrap/hooks/file-mirror-automount \\\n"    \
    "    --customize-hook={\"copy-in session $BUILD/tests/guest/loop /\",\\\n" \
    "'chroot $1 sh /session','download /results results'} \\\n"                \
    "    bookworm /dev/null $mirror"

Test(package, is_built_offline_and_serves_a_user_with_nothing_else)
{
    g_autoptr(Run) probe = host_shell("unshare -rn true");
    g_autoptr(Run) results = NULL;

    if (probe->status) {
        cr_skip_test("leaving the network needs user namespaces");
    }
    step(SOURCES);
    step(BUILD);
    step("$OUTSIDE/usr/bin/vpmu doctor");
    step("lintian --fail-on error,warning vpmu.deb");
    scratch_write("session", session);
    step(INSTALL);
    results = host_shell("cat results");
    assert_prints(results, "user\n20\n2000004\nuser\n20\n2000004\n");
}
