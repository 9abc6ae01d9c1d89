# SPDX-License-Identifier: GPL-2.0-or-later
# Read by QEMU's build.
subdir('core')

i386_ss.add(pmu_core_sources, files('device.c', 'monitor.c', 'vcpu.c'))
