/*
 * Small conveniences over json-glib
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "tools/vpmu/json.h"

JsonObject *json_add_object(JsonObject *parent, const char *name)
{
    json_object_set_object_member(parent, name, json_object_new());
    return json_object_get_object_member(parent, name);
}

JsonArray *json_add_array(JsonObject *parent, const char *name)
{
    json_object_set_array_member(parent, name, json_array_new());
    return json_object_get_array_member(parent, name);
}

void json_add_strings(JsonObject *parent, const char *name, GStrv strings)
{
    JsonArray *array = json_add_array(parent, name);

    for (char **string = strings; string && *string; string++) {
        g_autofree char *valid = g_utf8_make_valid(*string, -1);

        json_array_add_string_element(array, valid);
    }
}

void json_add_text(JsonObject *parent, const char *name, const char *text)
{
    g_autofree char *valid = g_utf8_make_valid(text, -1);

    json_object_set_string_member(parent, name, valid);
}

char *json_object_to_string(JsonObject *object, bool pretty)
{
    g_autoptr(JsonNode) node = json_node_init_object(json_node_alloc(), object);

    return json_to_string(node, pretty);
}

GStrv json_array_to_strv(JsonArray *array)
{
    g_autoptr(GStrvBuilder) strings = g_strv_builder_new();

    for (unsigned i = 0; i < json_array_get_length(array); i++) {
        g_strv_builder_add(strings, json_array_get_string_element(array, i));
    }
    return g_strv_builder_end(strings);
}
