# SPDX-License-Identifier: GPL-2.0-or-later
#
# Our devices. --without-default-devices ignores their "default y".
include stock.mak
CONFIG_VPMU_HOST=y
