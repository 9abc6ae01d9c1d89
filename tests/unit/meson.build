# SPDX-License-Identifier: GPL-2.0-or-later
#
# One test('NAME', executable(...), suite: 'unit') for each Criterion program.
