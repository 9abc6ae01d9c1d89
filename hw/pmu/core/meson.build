# SPDX-License-Identifier: GPL-2.0-or-later
pmu_core_sources = files()
