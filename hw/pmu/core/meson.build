# SPDX-License-Identifier: GPL-2.0-or-later
# Read by both QEMU's build and ours, so that the tests link what QEMU runs.
pmu_core_sources = files('amd.c', 'amd-events.c', 'faults.c', 'intel.c',
                         'intel-events.c', 'lbr.c', 'pmu.c', 'profile.c')
