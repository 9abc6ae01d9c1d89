/*
 * Editing XML with libxml2, and leaving the layout of the rest alone
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef TOOLS_VPMU_LIBVIRT_XML_H
#define TOOLS_VPMU_LIBVIRT_XML_H

#include <libxml/tree.h>

#include "tools/vpmu/util.h"

G_DEFINE_AUTOPTR_CLEANUP_FUNC(xmlDoc, xmlFreeDoc)

xmlDoc *xml_new(const char *root);
/* A @path of "-" is standard input. */
xmlDoc *xml_load(const char *path, GError **error);
xmlDoc *xml_parse(const char *text);

/* Fails if some text in it is not one that XML can hold. */
char *xml_to_string(xmlDoc *doc, GError **error);

/* The nodes that XPath's @path selects from @node.  "qemu:" is libvirt's. */
GPtrArray *xml_select(xmlNode *node, const char *path);
/* The first of them, or NULL. */
xmlNode *xml_find(xmlNode *node, const char *path);

/*
 * Append an element, on a line of its own; or do so unless there is one.  Both
 * then set the attributes that follow, as names and values.
 */
#define xml_add(parent, ...)    xml_put(parent, true, STRV(__VA_ARGS__))
#define xml_ensure(parent, ...) xml_put(parent, false, STRV(__VA_ARGS__))
xmlNode *xml_put(xmlNode *parent, bool always, char *const *words);

void xml_set(xmlNode *node, const char *attribute, const char *value);
/* An attribute's value, or "".  It lasts as long as the process. */
const char *xml_get(xmlNode *node, const char *attribute);
void xml_set_text(xmlNode *node, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* Remove all that @path selects, with the lines that it stands on. */
void xml_remove(xmlNode *node, const char *path);

#endif
