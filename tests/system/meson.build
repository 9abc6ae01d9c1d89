# SPDX-License-Identifier: GPL-2.0-or-later
#
# One test('NAME', executable(...), suite: 'system') for each Criterion program.
harness = declare_dependency(
  include_directories: root_inc,
  dependencies: [criterion, gio_unix, json_glib],
  link_with: static_library(
    'harness', 'harness.c',
    c_args: '-DBUILD_DIR="@0@"'.format(meson.project_build_root()),
    include_directories: root_inc,
    dependencies: [criterion, gio_unix, json_glib],
  ),
)

# The harness gives each run a time limit of its own.
test('runner',
     executable('runner', 'runner-cache.c', 'runner-command.c',
                'runner-disk.c', 'runner-endings.c', 'runner-files.c',
                'runner-report.c', 'runner-streams.c', 'runner-terminal.c',
                dependencies: harness),
     suite: 'system', timeout: 0)
test('runner-large',
     executable('runner-large', 'runner-large.c', dependencies: harness),
     suite: 'long', timeout: 0)

source_dir = '-DSOURCE_DIR="@0@"'.format(meson.project_source_root())
test('docs',
     executable('docs', 'docs.c', 'page.c', c_args: source_dir,
                dependencies: harness),
     suite: 'system', timeout: 0)
test('docs-long',
     executable('docs-long', 'docs.c', 'page.c', c_args: [source_dir, '-DLONG'],
                dependencies: harness),
     suite: 'long', timeout: 0)

test('installed',
     executable('installed', 'install.c', c_args: source_dir,
                dependencies: harness),
     suite: 'system', timeout: 0)
test('fuzz', executable('fuzz', 'fuzz.c', dependencies: harness),
     suite: 'long', timeout: 0)
test('package',
     executable('package', 'package.c', c_args: source_dir,
                dependencies: harness),
     suite: 'long', timeout: 0)

# Guests that start without the runner.
bare = declare_dependency(
  include_directories: root_inc,
  dependencies: glib,
  link_with: static_library(
    'bare', 'bare.c',
    c_args: '-DBUILD_DIR="@0@"'.format(meson.project_build_root()),
    include_directories: root_inc,
    dependencies: glib,
  ),
)
machine = declare_dependency(
  dependencies: [bare, harness],
  link_with: static_library('machine', 'machine.c',
                            dependencies: [bare, harness]),
)

test('device', executable('device', 'device.c', dependencies: machine),
     suite: 'system', timeout: 0)
test('stored',
     executable('stored', 'stored.c', c_args: source_dir, dependencies: machine),
     suite: 'system', timeout: 0)
test('storm', executable('storm', 'storm.c', dependencies: machine),
     suite: 'system', timeout: 0)
test('storm-long',
     executable('storm-long', 'storm.c', c_args: '-DLONG',
                dependencies: machine),
     suite: 'long', timeout: 0)
test('perf',
     executable('perf', 'count.c', 'events.c', 'model.c', 'records.c',
                'sample.c', dependencies: harness),
     suite: 'system', timeout: 0)

test('tools', executable('tools', 'tools.c', dependencies: harness),
     suite: 'system', timeout: 0)

lockstep_tests = files('lockstep-progress.c', 'lockstep-repeat.c')
test('lockstep', executable('lockstep', lockstep_tests, dependencies: machine),
     suite: 'system', timeout: 0)
test('lockstep-long',
     executable('lockstep-long', lockstep_tests, c_args: '-DLONG',
                dependencies: machine),
     suite: 'long', timeout: 0)

test('share',
     executable('share', 'share-devices.c', 'share-files.c',
                dependencies: machine),
     suite: 'system', timeout: 0)

kernel = declare_dependency(
  dependencies: harness,
  link_with: static_library('kernel', 'kernel.c', dependencies: harness),
)

test('mux', executable('mux', 'mux.c', dependencies: kernel),
     suite: 'system', timeout: 0)
test('mux-long',
     executable('mux-long', 'mux.c', c_args: '-DLONG', dependencies: kernel),
     suite: 'long', timeout: 0)

test('cgroup',
     executable('cgroup', 'cgroup-kernel.c', 'cgroup-tools.c',
                dependencies: kernel),
     suite: 'system', timeout: 0)
test('cgroup-long',
     executable('cgroup-long', 'cgroup-kernel.c', c_args: '-DLONG',
                dependencies: kernel),
     suite: 'long', timeout: 0)

hypervisor = declare_dependency(
  dependencies: [harness, libvirt, libvirt_qemu],
  link_with: static_library('hypervisor', 'hypervisor.c',
                            dependencies: [harness, libvirt]),
)
test('libvirt',
     executable('libvirt', 'libvirt-life.c', 'libvirt-run.c', 'libvirt-xml.c',
                dependencies: hypervisor),
     suite: 'system', timeout: 0)

foreach name : ['locks', 'persist']
  test(name, executable(name, name + '.c', dependencies: kernel),
       suite: 'system', timeout: 0)
  test(name + '-long',
       executable(name + '-long', name + '.c', c_args: '-DLONG',
                  dependencies: kernel),
       suite: 'long', timeout: 0)
endforeach

test('libvirt-large',
     executable('libvirt-large', 'libvirt-large.c', dependencies: hypervisor),
     suite: 'long', timeout: 0)

test('kvm', executable('kvm', 'kvm.c', dependencies: harness),
     suite: 'system', timeout: 0)
test('kvm-long',
     executable('kvm-long', 'kvm.c', c_args: [source_dir, '-DLONG'],
                dependencies: harness),
     suite: 'long', timeout: 0)

test('ci',
     executable('ci', 'ci-build.c', 'ci-check.c', 'ci-compare.c',
                dependencies: harness),
     suite: 'system', timeout: 0)
test('ci-long',
     executable('ci-long', 'ci-kernels.c', c_args: source_dir,
                dependencies: harness),
     suite: 'long', timeout: 0)
