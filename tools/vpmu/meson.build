# SPDX-License-Identifier: GPL-2.0-or-later
# Sets vpmu, an executable().
