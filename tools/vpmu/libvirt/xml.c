/*
 * Editing XML with libxml2, and leaving the layout of the rest alone
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include <fcntl.h>
#include <libxml/chvalid.h>
#include <libxml/parser.h>
#include <libxml/xpathInternals.h>
#include <unistd.h>

#include "tools/vpmu/libvirt/xml.h"

#define QEMU_PREFIX    "qemu"
#define QEMU_NAMESPACE "http://libvirt.org/schemas/domain/qemu/1.0"

#define INDENT 2

#define PARSE_OPTIONS (XML_PARSE_NONET | XML_PARSE_NOWARNING)

xmlDoc *xml_new(const char *root)
{
    xmlDoc *doc = xmlNewDoc(BAD_CAST "1.0");

    xmlDocSetRootElement(doc, xmlNewNode(NULL, BAD_CAST root));
    return doc;
}

/* Later errors mostly follow from the first. */
static void keep_first(void *first, xmlError *problem)
{
    g_autofree char *message = g_strchomp(g_strdup(problem->message));
    GError **error = first;

    /* A namespace that is no strict URI has an error's level, but is kept. */
    if (!*error && problem->level >= XML_ERR_ERROR &&
        problem->code != XML_WAR_NS_URI) {
        if (problem->line) {
            fail(error, "line %d: %s", problem->line, message);
        } else {
            fail(error, "%s", message);
        }
    }
}

xmlDoc *xml_load(const char *path, GError **error)
{
    auto_fd fd = g_str_equal(path, "-") ? dup(STDIN_FILENO) :
                                          open(path, O_RDONLY | O_CLOEXEC);
    g_autoptr(xmlDoc) doc = NULL;
    GError *problem = NULL;

    if (fd < 0) {
        fail_errno(error, "cannot open '%s'", path);
        return NULL;
    }
    xmlSetStructuredErrorFunc(&problem, keep_first);
    doc = xmlReadFd(fd, NULL, NULL, PARSE_OPTIONS);
    xmlSetStructuredErrorFunc(NULL, NULL);
    if (!doc && !problem) {
        fail(&problem, "it is not XML");
    }
    if (problem) {
        g_propagate_prefixed_error(error, problem, "cannot read '%s': ", path);
        return NULL;
    }
    return g_steal_pointer(&doc);
}

xmlDoc *xml_parse(const char *text)
{
    return xmlReadDoc(BAD_CAST text, NULL, NULL, PARSE_OPTIONS);
}

static bool is_representable(const char *text)
{
    if (!g_utf8_validate(text, -1, NULL)) {
        return false;
    }
    for (; *text; text = g_utf8_next_char(text)) {
        gunichar c = g_utf8_get_char(text);

        if (!xmlIsCharQ(c)) {
            return false;
        }
    }
    return true;
}

char *xml_to_string(xmlDoc *doc, GError **error)
{
    g_autoptr(GPtrArray) texts =
        xml_select(xmlDocGetRootElement(doc), "//text() | //attribute::node()");
    GString *result;
    xmlNode *node;

    for (unsigned i = 0; i < texts->len; i++) {
        g_autofree char *text = (char *)xmlNodeGetContent(texts->pdata[i]);

        if (!is_representable(text)) {
            fail(error,
                 "XML holds only UTF-8 without control characters, "
                 "unlike '%s'",
                 text);
            return NULL;
        }
    }

    /* Or attributes would have references for all that is not ASCII. */
    xmlFree((xmlChar *)doc->encoding);
    doc->encoding = xmlStrdup(BAD_CAST "UTF-8");
    result = g_string_new(NULL);
    for (node = doc->children; node; node = node->next) {
        xmlBuffer *buffer = xmlBufferCreate();

        xmlNodeDump(buffer, doc, node, 0, false);
        g_string_append_printf(result, "%s%s", result->len ? "\n" : "",
                               xmlBufferContent(buffer));
        xmlBufferFree(buffer);
    }
    return g_string_free(result, false);
}

GPtrArray *xml_select(xmlNode *node, const char *path)
{
    xmlXPathContext *context = xmlXPathNewContext(node->doc);
    GPtrArray *nodes = g_ptr_array_new();
    xmlXPathObject *found;

    xmlXPathRegisterNs(context, BAD_CAST QEMU_PREFIX, BAD_CAST QEMU_NAMESPACE);
    found = xmlXPathNodeEval(node, BAD_CAST path, context);
    for (int i = 0; i < xmlXPathNodeSetGetLength(found->nodesetval); i++) {
        g_ptr_array_add(nodes, found->nodesetval->nodeTab[i]);
    }
    xmlXPathFreeObject(found);
    xmlXPathFreeContext(context);
    return nodes;
}

xmlNode *xml_find(xmlNode *node, const char *path)
{
    g_autoptr(GPtrArray) nodes = xml_select(node, path);

    return nodes->len ? nodes->pdata[0] : NULL;
}

static void discard(xmlNode *node)
{
    xmlUnlinkNode(node);
    xmlFreeNode(node);
}

/* Begin a line in @parent, for a tag that lies @extra levels below its own. */
static void break_line(xmlNode *parent, int extra)
{
    g_autofree char *text = NULL;
    int depth = extra;

    for (xmlNode *n = parent; n->parent->type == XML_ELEMENT_NODE;
         n = n->parent) {
        depth++;
    }
    text = g_strdup_printf("\n%*s", depth * INDENT, "");
    xmlNodeAddContent(parent, BAD_CAST text);
}

static xmlNs *qemu_namespace(xmlNode *parent)
{
    xmlNs *ns = xmlSearchNsByHref(parent->doc, parent, BAD_CAST QEMU_NAMESPACE);

    /* xmlNewNs() refuses a prefix that is taken.  %.0u prints no 0. */
    for (unsigned i = 0; !ns; i++) {
        g_autofree char *prefix = g_strdup_printf(QEMU_PREFIX "%.0u", i);

        ns = xmlNewNs(xmlDocGetRootElement(parent->doc),
                      BAD_CAST QEMU_NAMESPACE, BAD_CAST prefix);
    }
    return ns;
}

static xmlNode *append(xmlNode *parent, const char *name)
{
    const char *colon = strchr(name, ':');
    xmlNode *node = xmlNewNode(colon ? qemu_namespace(parent) : NULL,
                               BAD_CAST(colon ? colon + 1 : name));

    if (xmlIsBlankNode(parent->last)) {
        discard(parent->last);
    }
    break_line(parent, 1);
    xmlAddChild(parent, node);
    break_line(parent, 0);
    return node;
}

xmlNode *xml_put(xmlNode *parent, bool always, char *const *words)
{
    xmlNode *node = always ? NULL : xml_find(parent, words[0]);

    node = node ?: append(parent, words[0]);
    for (words++; *words; words += 2) {
        xml_set(node, words[0], words[1]);
    }
    return node;
}

void xml_set(xmlNode *node, const char *attribute, const char *value)
{
    xmlSetProp(node, BAD_CAST attribute, BAD_CAST value);
}

const char *xml_get(xmlNode *node, const char *attribute)
{
    g_autofree char *value = (char *)xmlGetProp(node, BAD_CAST attribute);

    return g_intern_string(value ?: "");
}

void xml_set_text(xmlNode *node, const char *format, ...)
{
    g_autofree char *text = NULL;
    va_list values;

    va_start(values, format);
    text = g_strdup_vprintf(format, values);
    va_end(values);
    /* The first would look for references in the text, and the second not. */
    xmlNodeSetContent(node, NULL);
    xmlNodeAddContent(node, BAD_CAST text);
}

void xml_remove(xmlNode *node, const char *path)
{
    g_autoptr(GPtrArray) nodes = xml_select(node, path);

    for (unsigned i = 0; i < nodes->len; i++) {
        xmlNode *doomed = nodes->pdata[i];

        if (xmlIsBlankNode(doomed->prev)) {
            discard(doomed->prev);
        }
        discard(doomed);
    }
}
