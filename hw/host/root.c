/*
 * -device vpmu-root-pci: the host's / for a guest; see docs/sharing.md
 *
 * The tree is not migrated.  Until the guest mounts it there is nothing in it
 * that another QEMU lacks, and from then on migration is blocked.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/host/fs/fs.h"
#include "hw/host/protocol.h"
#include "hw/host/transport.h"
#include "hw/qdev-properties.h"
#include "migration/blocker.h"
#include "qapi/error.h"
#include "qapi/qapi-builtin-visit.h"
#include "qemu/timer.h"

#define TYPE_VPMU_ROOT "vpmu-root"
OBJECT_DECLARE_SIMPLE_TYPE(VPMURoot, VPMU_ROOT)

struct VPMURoot {
    VPMUFs parent_obj;

    /* Percent-encoded, since a path need not be UTF-8 and JSON must be. */
    char **writable;
    uint32_t writable_count;
    bool commit;
    bool digest;
    bool live;

    Fs *fs;
    Error *blocker;
};

typedef struct VPMURootPCI {
    VPMUFsPCI parent_obj;

    VPMURoot root;
} VPMURootPCI;

static int vpmu_root_serve(VPMUFs *fs, WireCall *call,
                           VirtQueueElement *element)
{
    VPMURoot *s = VPMU_ROOT(fs);

    if (!s->blocker) {
        error_setg(&s->blocker, "the guest has mounted " VPMU_TAG_ROOT);
        if (migrate_add_blocker(&s->blocker, NULL) < 0) {
            return -EBUSY;
        }
    }
    return fs_serve(s->fs, call, qemu_clock_get_ns(QEMU_CLOCK_VIRTUAL));
}

static void vpmu_root_realize(DeviceState *dev, Error **errp)
{
    VPMURoot *s = VPMU_ROOT(dev);
    g_autoptr(GPtrArray) writable = g_ptr_array_new_with_free_func(g_free);
    FsConfig config = {
        .root = "/",
        .commit = s->commit,
        .digest = s->digest,
        .live = s->live,
        .max_memory = FS_DEFAULT_MAX_MEMORY,
        .max_aside = FS_DEFAULT_MAX_ASIDE,
    };
    g_autoptr(GError) error = NULL;

    for (uint32_t i = 0; i < s->writable_count; i++) {
        char *path = g_uri_unescape_string(s->writable[i], NULL);

        g_ptr_array_add(writable, path);
        if (!path || !g_path_is_absolute(path)) {
            error_setg(errp, "'%s' is not an absolute, percent-encoded path",
                       s->writable[i]);
            return;
        }
    }
    g_ptr_array_add(writable, NULL);
    config.writable = (const char *const *)writable->pdata;
    s->fs = fs_new(&config, &error);
    if (!s->fs) {
        error_setg(errp, "%s", error->message);
        return;
    }
    vpmu_fs_realize(VPMU_FS(s));
}

static void vpmu_root_unrealize(DeviceState *dev)
{
    VPMURoot *s = VPMU_ROOT(dev);

    vpmu_fs_unrealize(VPMU_FS(s));
    migrate_del_blocker(&s->blocker);
    g_clear_pointer(&s->fs, fs_free);
}

static void visit_lines(Object *obj, Visitor *v, const char *name,
                        GStrv (*get)(Fs *fs), Error **errp)
{
    Fs *fs = VPMU_ROOT(obj)->fs;
    g_auto(GStrv) lines = fs ? get(fs) : NULL;
    g_autoptr(strList) list = NULL;
    strList **tail = &list;

    for (char **line = lines; line && *line; line++) {
        QAPI_LIST_APPEND(tail, g_utf8_make_valid(*line, -1));
    }
    visit_type_strList(v, name, &list, errp);
}

static void get_discarded(Object *obj, Visitor *v, const char *name,
                          void *opaque, Error **errp)
{
    visit_lines(obj, v, name, fs_discarded, errp);
}

static void get_inputs(Object *obj, Visitor *v, const char *name, void *opaque,
                       Error **errp)
{
    visit_lines(obj, v, name, fs_inputs, errp);
}

static const VMStateDescription vmstate_vpmu_root = {
    .name = TYPE_VPMU_ROOT,
    .version_id = 1,
    .minimum_version_id = 1,
    .fields =
        (const VMStateField[]){ VMSTATE_VIRTIO_DEVICE, VMSTATE_END_OF_LIST() },
};

static const Property vpmu_root_properties[] = {
    DEFINE_PROP_ARRAY("writable", VPMURoot, writable_count, writable,
                      qdev_prop_string, char *),
    DEFINE_PROP_BOOL("commit", VPMURoot, commit, true),
    DEFINE_PROP_BOOL("digest", VPMURoot, digest, false),
    DEFINE_PROP_BOOL("live", VPMURoot, live, false),
};

static void vpmu_root_class_init(ObjectClass *class, void *data)
{
    DeviceClass *dc = DEVICE_CLASS(class);
    VirtioDeviceClass *vdc = VIRTIO_DEVICE_CLASS(class);
    VPMUFsClass *fc = VPMU_FS_CLASS(class);

    dc->vmsd = &vmstate_vpmu_root;
    device_class_set_props(dc, vpmu_root_properties);
    object_class_property_add(class, "discarded", "strList", get_discarded,
                              NULL, NULL, NULL);
    object_class_property_add(class, "inputs", "strList", get_inputs, NULL,
                              NULL, NULL);
    vdc->realize = vpmu_root_realize;
    vdc->unrealize = vpmu_root_unrealize;
    fc->tag = VPMU_TAG_ROOT;
    fc->serve = vpmu_root_serve;
}

static void vpmu_root_pci_init(Object *obj)
{
    VPMURoot *s = &((VPMURootPCI *)obj)->root;

    virtio_instance_init_common(obj, s, sizeof(*s), TYPE_VPMU_ROOT);
    VPMU_FS_PCI(obj)->fs = VPMU_FS(s);
}

static void vpmu_root_register(void)
{
    static const TypeInfo device = {
        .name = TYPE_VPMU_ROOT,
        .parent = TYPE_VPMU_FS,
        .instance_size = sizeof(VPMURoot),
        .class_init = vpmu_root_class_init,
    };
    static const VirtioPCIDeviceTypeInfo pci = {
        .base_name = TYPE_VPMU_ROOT "-pci-base",
        .non_transitional_name = TYPE_VPMU_ROOT "-pci",
        .parent = TYPE_VPMU_FS_PCI,
        .instance_size = sizeof(VPMURootPCI),
        .instance_init = vpmu_root_pci_init,
    };

    type_register_static(&device);
    virtio_pci_types_register(&pci);
}

type_init(vpmu_root_register)
