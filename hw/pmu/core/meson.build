# SPDX-License-Identifier: GPL-2.0-or-later
# Read by both QEMU's build and ours, so that the tests link what QEMU runs.
pmu_core_sources = files('intel.c', 'pmu.c', 'profile.c')
