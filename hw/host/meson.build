# SPDX-License-Identifier: GPL-2.0-or-later
# Read by QEMU's build.
subdir('fs')

system_ss.add(when: 'CONFIG_VPMU_HOST',
              if_true: [host_fs_sources,
                        files('root.c', 'streams.c', 'transport.c')])
