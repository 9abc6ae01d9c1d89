/*
 * A machine as the definition of a libvirt domain
 *
 * The counterpart of qemu-args.c, whose arguments it carries where libvirt has
 * no element to say the same.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef TOOLS_VPMU_LIBVIRT_DEFINITION_H
#define TOOLS_VPMU_LIBVIRT_DEFINITION_H

#include "tools/vpmu/libvirt/xml.h"
#include "tools/vpmu/machine.h"

/* The board, its vCPUs and its memory.  @dated fixes the clock's start. */
xmlDoc *definition_new(const Machine *machine, const char *name, bool dated);

/* The rest take the root element, of that or of a user's own definition. */
void definition_set_emulator(xmlNode *domain);
/* Returns whether that changed it; if so, the CPU must follow. */
bool definition_set_type(xmlNode *domain, const Machine *machine);
void definition_set_cpu(xmlNode *domain, const Machine *machine);
/* Make a CPU that names its model fit for TCG. */
void definition_emulate_cpu(xmlNode *domain);
/* Replaces an earlier one, and names the properties that go with it. */
void definition_set_device(xmlNode *domain, const Machine *machine);
void definition_add_arguments(xmlNode *domain, GStrv arguments);

#endif
