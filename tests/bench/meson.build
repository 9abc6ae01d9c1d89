# SPDX-License-Identifier: GPL-2.0-or-later
libm = meson.get_compiler('c').find_library('m')

executable('bench', 'bench.c', 'boot.c', 'measure.c', 'runners.c', 'wide.c',
           c_args: ['-DBUILD_DIR="@0@"'.format(meson.project_build_root()),
                    '-DSOURCE_DIR="@0@"'.format(meson.current_source_dir())],
           dependencies: [bare, json_glib, libm])

executable('float', 'float.c', include_directories: root_inc,
           link_with: guest_events, dependencies: libm)

subdir('kernel')
