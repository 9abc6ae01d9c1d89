# SPDX-License-Identifier: GPL-2.0-or-later
#
# One test('NAME', executable(...), suite: 'system') for each Criterion program.
