# SPDX-License-Identifier: GPL-2.0-or-later
# Read by both QEMU's build and ours, so that the tests link what QEMU runs.
pmu_model_sources = files('memory.c')
