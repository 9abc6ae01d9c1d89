# SPDX-License-Identifier: GPL-2.0-or-later
# Sets guest_init, an executable().
