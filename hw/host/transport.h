/*
 * A virtio-fs device whose server is in QEMU
 *
 * A request is served inside the MMIO write that announces it, with the BQL
 * held, so it takes no guest time.  There is no ioeventfd and no other thread.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef HW_HOST_TRANSPORT_H
#define HW_HOST_TRANSPORT_H

#include "hw/host/fs/wire.h"
#include "hw/virtio/virtio-pci.h"

#define TYPE_VPMU_FS     "vpmu-fs"
#define TYPE_VPMU_FS_PCI "vpmu-fs-pci"
OBJECT_DECLARE_TYPE(VPMUFs, VPMUFsClass, VPMU_FS)
OBJECT_DECLARE_SIMPLE_TYPE(VPMUFsPCI, VPMU_FS_PCI)

#define VPMU_FS_QUEUE_SIZE 512

/* From serve(): it keeps the element, and will call vpmu_fs_reply() later. */
#define VPMU_FS_DEFERRED 1

struct VPMUFs {
    VirtIODevice parent_obj;

    VirtQueue *hiprio;
    VirtQueue *requests;
    WireCall *call;
};

struct VPMUFsClass {
    VirtioDeviceClass parent_class;

    const char *tag;
    /* Returns 0, a negative errno or VPMU_FS_DEFERRED. */
    int (*serve)(VPMUFs *fs, WireCall *call, VirtQueueElement *element);
    /* Optional: whether requests must stay queued, until vpmu_fs_resume(). */
    bool (*is_busy)(VPMUFs *fs);
};

struct VPMUFsPCI {
    VirtIOPCIProxy parent_obj;

    VPMUFs *fs; /* set by the subclass's instance_init */
};

/* For the end of a subclass's realize, and for its unrealize. */
void vpmu_fs_realize(VPMUFs *fs);
void vpmu_fs_unrealize(VPMUFs *fs);

/* Finish a deferred request, and free @element, which has room for @data. */
void vpmu_fs_reply(VPMUFs *fs, VirtQueueElement *element, uint64_t unique,
                   int error, const void *data, size_t size);

void vpmu_fs_resume(VPMUFs *fs);

#endif
