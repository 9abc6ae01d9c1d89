# SPDX-License-Identifier: GPL-2.0-or-later
agent_cost_sources = files('cost.c')

# Static, to run in any root; stripped, for the same reason as PID 1.
agent = executable(
  'vpmu-agent', 'main.c', agent_cost_sources,
  include_directories: root_inc,
  link_args: ['-static', '-s', '-Wl,--build-id=none'],
  override_options: ['b_sanitize=none', 'b_coverage=false'],
)
custom_target('place-agent', input: agent, output: 'agent.stamp',
              build_by_default: true, capture: true,
              command: ['install', '-D', '@INPUT@',
                        meson.project_build_root() / 'guest/bin/vpmu-agent'])
