# SPDX-License-Identifier: GPL-2.0-or-later
# Read by QEMU's build.
subdir('core')
subdir('model')

i386_ss.add(files('hotspots.c'))
i386_ss.add(pmu_core_sources, pmu_model_sources,
            files('cpuid.c', 'device.c', 'models.c', 'monitor.c', 'vcpu.c'))
i386_ss.add(files('supervise.c'))
