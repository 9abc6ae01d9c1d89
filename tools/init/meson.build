# SPDX-License-Identifier: GPL-2.0-or-later
guest_init = executable(
  'init',
  'children.c', 'deadlock.c', 'disguise.c', 'main.c', 'stdin.c', 'streams.c',
  'system.c', 'terminal.c', 'util.c',
  include_directories: root_inc,
  dependencies: dependency('threads'),
  # The guest unpacks it at every boot, and its bytes must not depend on where
  # it was built.
  link_args: ['-static', '-s', '-Wl,--build-id=none'],
  override_options: ['b_sanitize=none', 'b_coverage=false'],
)
