# SPDX-License-Identifier: GPL-2.0-or-later
runner_dependencies = [
  glib,
  json_glib,
  dependency('libarchive', include_type: 'system'),
  dependency('libkmod', include_type: 'system'),
  dependency('libxxhash', include_type: 'system'),
  dependency('nettle', include_type: 'system'),
]

kernel_ci_sources = files(
  'build.c', 'change.c', 'check.c', 'compare-command.c', 'costs.c',
  'debugger.c', 'kconfig.c', 'mirror.c', 'pool.c', 'root.c', 'suite.c',
  'tool.c', 'trial.c', 'verdict.c',
)

# All but main(), so that the unit tests link the same code.
runner = declare_dependency(
  include_directories: root_inc,
  dependencies: runner_dependencies,
  link_with: static_library(
    'runner', kernel_ci_sources,
    'boot.c', 'cache.c', 'compare.c', 'digest.c', 'emulator.c', 'guest.c',
    'initramfs.c', 'input.c', 'job.c', 'json.c', 'kernel.c', 'machine.c',
    'notices.c', 'qemu-args.c', 'report.c', 'run.c', 'share.c', 'signals.c',
    'streams.c', 'terminal.c', 'util.c', 'virt.c', pmu_core_sources,
    include_directories: root_inc,
    dependencies: runner_dependencies,
  ),
)

vpmu = executable(
  'vpmu', 'doctor.c', 'events.c', 'main.c',
  c_args: '-DVPMU_VERSION="@0@"'.format(meson.project_version()),
  dependencies: runner,
  export_dynamic: true,
)

subdir('libvirt')
