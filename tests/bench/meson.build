# SPDX-License-Identifier: GPL-2.0-or-later
executable('bench', 'bench.c', 'measure.c',
           c_args: '-DBUILD_DIR="@0@"'.format(meson.project_build_root()),
           dependencies: [bare, gio_unix])

fs = import('fs')
workloads = [fs.copyfile('mix'), fs.copyfile('walk')]
mix_input = custom_target(
  'mix.txt', output: 'mix.txt', capture: true,
  command: ['sh', '-c', 'cat "$0"/source/linux/[fkm]*/*.c | head -c 6000000',
            meson.project_build_root()],
  env: {'LC_ALL': 'C'})
custom_target('bench-initramfs', input: [workloads, mix_input, guest_programs],
              output: 'initramfs',
              command: [make_initramfs, '@OUTPUT@', '@INPUT@'])

subdir('kernel')
