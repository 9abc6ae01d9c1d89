# SPDX-License-Identifier: GPL-2.0-or-later
# Read by both QEMU's build and ours, so that the tests link what QEMU runs.
host_fs_sources = files('audit.c', 'change.c', 'clock.c', 'data.c', 'host.c',
                        'live.c', 'server.c', 'tree.c', 'wire.c')
