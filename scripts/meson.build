# SPDX-License-Identifier: GPL-2.0-or-later
#
# QEMU and Linux have build systems of their own, which know best what is out of
# date, so these targets always run. Each script names the file that it makes.
machine = {
  'build_always_stale': true,
  'build_by_default': get_option('machine'),
  'console': true,
}

custom_target('qemu', output: 'qemu', kwargs: machine,
              command: [files('build-qemu'), 'vpmu'])
custom_target('firmware', output: 'firmware', kwargs: machine,
              command: [files('link-firmware')])
perf = custom_target('perf', output: 'perf', kwargs: machine,
                     command: [files('build-perf')])
custom_target('shell', output: 'shell', kwargs: machine, depends: perf,
              command: [files('build-shell')])
make_initramfs = files('make-initramfs')
foreach flavour : ['patched', 'stock']
  custom_target('kernel-' + flavour, output: 'kernel-' + flavour,
                kwargs: machine, command: [files('build-kernel'), flavour])
endforeach
suites = custom_target('suites', output: 'suites', kwargs: machine,
                       command: [files('build-suites')])
