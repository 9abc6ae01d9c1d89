# SPDX-License-Identifier: GPL-2.0-or-later
#
# One test('NAME', executable(...), suite: 'unit') for each Criterion program.

test('runner',
     executable('runner', 'runner-cache.c', 'runner-input.c',
                'runner-machine.c', dependencies: [criterion, runner]),
     suite: 'unit')
