# SPDX-License-Identifier: GPL-2.0-or-later
#
# The host command, the guest's PID 1 and the tests. A plain "meson setup DIR"
# builds just these; ./configure adds the emulator and the guest's kernel.
project('vpmu', 'c',
        version: '0.1.0',
        license: 'GPL-2.0-or-later',
        meson_version: '>=1.5',
        default_options: ['c_std=gnu11', 'warning_level=2',
                          'buildtype=debugoptimized'])

# A callback's signature is not ours to choose.
add_project_arguments('-D_GNU_SOURCE', '-Wno-unused-parameter', language: 'c')

# Includes are written from the top of the repository.
root_inc = include_directories('.')

# What our patches add to the kernel's interface.
uapi_inc = include_directories('kernel/files/include/uapi')

glib = dependency('glib-2.0', include_type: 'system')
gio_unix = dependency('gio-unix-2.0', include_type: 'system')
json_glib = dependency('json-glib-1.0', include_type: 'system')
criterion = dependency('criterion', include_type: 'system')

# QEMU's build reads these as well, so the tests link the code that it runs.
subdir('hw/pmu/core')   # sets pmu_core_sources
subdir('hw/pmu/model')  # sets pmu_model_sources
subdir('hw/host/fs')    # sets host_fs_sources

subdir('tools/vpmu')    # sets vpmu and vpmu_libvirt
subdir('tools/init')    # sets guest_init
subdir('tools/agent')   # sets agent_cost_sources

# vpmu finds its parts beside its own executable, so a link will not do.
custom_target('place-vpmu', input: vpmu, output: 'vpmu', build_by_default: true,
              command: ['install', '@INPUT@', '@OUTPUT@'])
custom_target('place-libvirt', input: vpmu_libvirt, output: 'vpmu-libvirt.so',
              build_by_default: true, command: ['install', '@INPUT@', '@OUTPUT@'])
custom_target('place-init', input: guest_init, output: 'init.stamp',
              build_by_default: true, capture: true,
              command: ['install', '-D', '@INPUT@', '@OUTDIR@/guest/init'])
custom_target('place-config',
              input: ['kernel/configs/base.config', 'tools/vpmu/newer.config'],
              output: 'config.stamp', build_by_default: true, capture: true,
              command: ['install', '-Dm644', '-t', '@OUTDIR@/share', '@INPUT@'])

subdir('examples')
subdir('scripts')
subdir('tests')
