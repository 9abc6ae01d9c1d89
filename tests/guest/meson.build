# SPDX-License-Identifier: GPL-2.0-or-later
#
# Programs that the system tests run in a guest; see guest_program().
foreach name : ['dirty-mapping', 'end-machine']
  executable(name, name + '.c', override_options: ['b_sanitize=none'])
endforeach
