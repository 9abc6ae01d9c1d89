# SPDX-License-Identifier: GPL-2.0-or-later
executable('cgroup-budget', 'cgroup-budget.c', include_directories: uapi_inc,
           override_options: ['b_sanitize=none'])
