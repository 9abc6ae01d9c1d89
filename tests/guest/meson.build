# SPDX-License-Identifier: GPL-2.0-or-later
#
# Programs that the system tests run in a guest; see guest_program().
foreach name : ['dirty-mapping', 'end-machine']
  executable(name, name + '.c', override_options: ['b_sanitize=none'])
endforeach

built = {}

foreach name : ['branches', 'flags', 'loop', 'straight', 'stray']
  built += {name: executable(
    name, name + '.S', include_directories: root_inc,
    link_args: ['-nostdlib', '-static', '-Wl,-Ttext=0x401000'],
    override_options: ['b_sanitize=none', 'b_coverage=false'])}
endforeach

guest_programs = []
foreach name, sources : {'count': ['count-cases.S'], 'generic': [], 'model': [],
                         'racy': [], 'rdpmc': [], 'smp': [], 'threads': [],
                         'endure': []}
  guest_programs += executable(
    name, name + '.c', 'guest.c', sources,
    include_directories: root_inc,
    dependencies: [dependency('threads'), dependency('openmp')],
    override_options: ['b_sanitize=none', 'b_coverage=false'])
  built += {name: guest_programs[-1]}
endforeach

custom_target(
  'initramfs', input: guest_programs, output: 'initramfs',
  command: [make_initramfs, '@OUTPUT@', '@INPUT@'],
  build_by_default: true)

foreach name : ['metal', 'storm']
  executable(name, name + '.c', include_directories: root_inc,
             c_args: ['-m32', '-ffreestanding', '-fno-pie',
                      '-mgeneral-regs-only', '-fno-stack-protector'],
             link_args: ['-m32', '-nostdlib', '-static',
                         '-Wl,--section-start=.multiboot=0x100000',
                         '-Wl,-Ttext=0x101000,--build-id=none'],
             override_options: ['b_sanitize=none', 'b_coverage=false'])
endforeach

# For the perf core. Lazy binding would add to the first count of a program.
guest_events = static_library('events', 'events.c', 'guest.c', 'tap.c',
                              include_directories: root_inc,
                              override_options: ['b_sanitize=none',
                                                 'b_coverage=false'])
more_sources = {
  'operation-costs': agent_cost_sources,
  'perf-core': ['core-counting.c', 'core-sampling.c', 'core-system.c'],
}
foreach name : ['event-costs', 'event-uses', 'inherit-random', 'lock-contend',
                'mux-random', 'operation-costs', 'perf-core', 'shortcuts',
                'spin-cost', 'stream', 'trace-costs']
  built += {name: executable(
    name, name + '.c', more_sources.get(name, []),
    include_directories: root_inc,
    link_with: guest_events, link_args: '-Wl,-z,now',
    dependencies: [dependency('threads'), dependency('openmp')],
    override_options: ['b_sanitize=none', 'b_coverage=false'])}
endforeach

# For cgroup counter sets and persistent events. The selftests find kselftest's
# headers in Linux.
selftests = '../../kernel/files/tools/testing/selftests'
kselftest = {
  'c_args': ['-isystem', meson.project_build_root() /
                         'source/linux/tools/testing/selftests/perf_events'],
  'include_directories': [root_inc, uapi_inc,
                          include_directories(selftests, is_system: true)],
  'build_by_default': get_option('machine'),
}
foreach name : ['cgroup_set', 'cgroup_set_stress', 'persist', 'persist_stress']
  built += {name: executable(
    name, selftests / 'perf_events' / name + '.c', kwargs: kselftest,
    override_options: ['b_sanitize=none', 'b_coverage=false',
                       'warning_level=1'])}
endforeach
foreach name : ['cgroup-counts', 'cgroup-ring', 'cgroup-spin']
  built += {name: executable(
    name, name + '.c', 'cgroup-task.c', link_with: guest_events,
    kwargs: kselftest, dependencies: dependency('threads'),
    override_options: ['b_sanitize=none', 'b_coverage=false'])}
endforeach

# The root of "vpmu check" and "vpmu compare": see tools/vpmu/suite.c.
checked = []
foreach name : ['cgroup-counts', 'cgroup_set', 'cgroup_set_stress', 'count',
                'event-uses', 'inherit-random', 'loop', 'mux-random',
                'operation-costs', 'perf-core', 'persist', 'persist_stress']
  checked += built[name]
endforeach
guest_dir = meson.project_build_root() / 'guest'
linux_tests = []
foreach name : ['libperf-evsel', 'mmap', 'remove_on_exec', 'sigtrap_threads',
                'watermark_signal']
  linux_tests += guest_dir / 'suites' / name
endforeach
# A test of perf's looks for a sleep that is not busybox.
custom_target(
  'check-root', input: checked, output: 'check-root.stamp', capture: true,
  depends: [perf, suites], build_by_default: get_option('machine'),
  command: [make_initramfs, guest_dir / 'check-root.cpio', '@INPUT@',
            linux_tests, '/bin/sleep', '--libraries-of', guest_dir / 'bin/perf'])
