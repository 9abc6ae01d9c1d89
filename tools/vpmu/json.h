/*
 * Small conveniences over json-glib
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef TOOLS_VPMU_JSON_H
#define TOOLS_VPMU_JSON_H

#include <json-glib/json-glib.h>
#include <stdbool.h>

/* Add an empty object or array to @parent, which owns the result. */
JsonObject *json_add_object(JsonObject *parent, const char *name);
JsonArray *json_add_array(JsonObject *parent, const char *name);
/* JSON has no way to hold bytes that are not UTF-8: they become U+FFFD. */
void json_add_strings(JsonObject *parent, const char *name, GStrv strings);
void json_add_text(JsonObject *parent, const char *name, const char *text);

char *json_object_to_string(JsonObject *object, bool pretty);
GStrv json_array_to_strv(JsonArray *array);

#endif
