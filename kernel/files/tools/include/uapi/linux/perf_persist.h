/* SPDX-License-Identifier: GPL-2.0-only WITH Linux-syscall-note */
#include "../../../../include/uapi/linux/perf_persist.h"
