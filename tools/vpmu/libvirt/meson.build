# SPDX-License-Identifier: GPL-2.0-or-later
libvirt = dependency('libvirt', include_type: 'system')
libvirt_qemu = dependency('libvirt-qemu', include_type: 'system')

# It calls the rest of the runner in the executable that loads it.
vpmu_libvirt = shared_module(
  'vpmu-libvirt',
  'connection.c', 'definition.c', 'domain.c', 'keeper.c', 'module.c', 'stat.c',
  'xml.c',
  name_prefix: '',
  include_directories: root_inc,
  dependencies: [glib, json_glib, libvirt, libvirt_qemu, dependency('threads'),
                 dependency('libxml-2.0', include_type: 'system')],
)

foreach name : ['daemon', 'emulator']
  custom_target('place-apparmor-' + name, input: 'apparmor' / name,
                output: name + '.stamp', build_by_default: true, capture: true,
                command: ['install', '-Dm644', '@INPUT@',
                          meson.project_build_root() / 'share/apparmor' / name])
endforeach
