# SPDX-License-Identifier: GPL-2.0-or-later
#
# Every test() is a Criterion executable. Those in suite 'long' run under
# "make check-long", and all others under "make check".
subdir('fuzz')
if get_option('fuzz')
  subdir_done()
endif
subdir('guest')
subdir('unit')
subdir('system')
subdir('bench')
