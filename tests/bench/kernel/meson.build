# SPDX-License-Identifier: GPL-2.0-or-later
#
# One program for each topic of "make bench-kernel".
foreach topic : ['cgroup', 'lock', 'mux', 'slab']
  executable(topic, topic + '.c', 'guest-run.c', '../measure.c',
             c_args: '-DBUILD_DIR="@0@"'.format(meson.project_build_root()),
             include_directories: root_inc, dependencies: [glib, json_glib])
endforeach
