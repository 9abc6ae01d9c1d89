# SPDX-License-Identifier: GPL-2.0-or-later
#
# Which of QEMU's own devices are built, besides those that these select.
CONFIG_Q35=y
CONFIG_I440FX=y
CONFIG_VTD=y
CONFIG_HPET=y
CONFIG_ISA_DEBUG=y
CONFIG_PVPANIC_ISA=y
CONFIG_VIRTIO_PCI=y
CONFIG_VIRTIO_BLK=y
CONFIG_VIRTIO_SERIAL=y
CONFIG_PCIE_PORT=y
