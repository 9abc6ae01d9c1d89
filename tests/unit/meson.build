# SPDX-License-Identifier: GPL-2.0-or-later
#
# One test('NAME', executable(...), suite: 'unit') for each Criterion program.

test('runner',
     executable('runner', 'runner-cache.c', 'runner-input.c',
                'runner-machine.c', dependencies: [criterion, runner]),
     suite: 'unit')

test('host',
     executable('host', 'host-client.c', 'host-confine.c', 'host-live.c',
                'host-random.c', 'host-view.c', host_fs_sources,
                include_directories: root_inc, dependencies: [criterion, glib]),
     suite: 'unit', timeout: 120)

test('pmu',
     executable('pmu', 'pmu-amd.c', 'pmu-faults.c', 'pmu-memory.c',
                'pmu-property.c',
                'pmu-reference.c', 'pmu-registers.c', pmu_core_sources,
                pmu_model_sources, include_directories: root_inc,
                dependencies: [criterion, glib]),
     suite: 'unit')
