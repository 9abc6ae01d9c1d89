/*
 * A virtio-fs device whose server is in QEMU
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/host/transport.h"
#include "hw/qdev-properties.h"
#include "qemu/cutils.h"
#include "qemu/iov.h"
#include "standard-headers/linux/virtio_fs.h"
#include "trace/trace-hw_host.h"

/* One for each queue, and one for changes of the configuration. */
#define VECTORS 3

/* FUSE is in the guest's byte order, and the servers use the host's. */
QEMU_BUILD_BUG_ON(HOST_BIG_ENDIAN);

static void send_reply(VPMUFs *fs, VirtQueue *queue, VirtQueueElement *element,
                       const struct fuse_out_header *header, const void *body)
{
    /* FUSE_FORGET comes with no room, and wants no reply. */
    size_t size = iov_from_buf(element->in_sg, element->in_num, 0, header,
                               sizeof(*header));

    if (size == sizeof(*header)) {
        size += iov_from_buf(element->in_sg, element->in_num, size, body,
                             header->len - size);
    }
    trace_vpmu_fs_reply(VPMU_FS_GET_CLASS(fs)->tag, header->unique,
                        header->error, size);
    virtqueue_push(queue, element, size);
    virtio_notify(VIRTIO_DEVICE(fs), queue);
    g_free(element);
}

void vpmu_fs_reply(VPMUFs *fs, VirtQueueElement *element, uint64_t unique,
                   int error, const void *data, size_t size)
{
    const struct fuse_out_header header = { sizeof(header) + size, error,
                                            unique };

    send_reply(fs, fs->requests, element, &header, data);
}

static void serve(VPMUFs *fs, VirtQueue *queue, VirtQueueElement *element)
{
    const VPMUFsClass *class = VPMU_FS_GET_CLASS(fs);
    WireCall *call = fs->call;
    const struct fuse_in_header *header = &call->request.header;
    int result;

    iov_to_buf(element->out_sg, element->out_num, 0, &call->request,
               sizeof(call->request));
    result = wire_begin(call, iov_size(element->out_sg, element->out_num),
                        iov_size(element->in_sg, element->in_num));
    trace_vpmu_fs_request(class->tag, header->unique, header->opcode,
                          header->nodeid);
    if (!result && queue == fs->hiprio && header->opcode != FUSE_FORGET) {
        result = -ENOSYS;
    }
    result = result ?: class->serve(fs, call, element);
    if (result != VPMU_FS_DEFERRED) {
        wire_end(call, result);
        send_reply(fs, queue, element, &call->reply.header, call->reply.body);
    }
}

/*
 * A guest could refill the queue as fast as it is served, and keep the BQL for
 * ever.  Whatever it adds after a kick comes with a kick of its own, because
 * we never ask it to hold those back.
 */
static void handle_kick(VirtIODevice *vdev, VirtQueue *queue)
{
    VPMUFs *fs = VPMU_FS(vdev);
    const VPMUFsClass *class = VPMU_FS_GET_CLASS(fs);

    for (int i = 0; i < VPMU_FS_QUEUE_SIZE; i++) {
        VirtQueueElement *element;

        if (queue == fs->requests && class->is_busy && class->is_busy(fs)) {
            break;
        }
        element = virtqueue_pop(queue, sizeof(*element));
        if (!element) {
            break;
        }
        serve(fs, queue, element);
    }
}

void vpmu_fs_resume(VPMUFs *fs)
{
    if (virtio_queue_ready(fs->requests)) {
        handle_kick(VIRTIO_DEVICE(fs), fs->requests);
    }
}

static uint64_t get_features(VirtIODevice *vdev, uint64_t features,
                             Error **errp)
{
    virtio_clear_feature(&features, VIRTIO_RING_F_EVENT_IDX);
    virtio_clear_feature(&features, VIRTIO_F_RING_RESET);
    return features;
}

static void get_config(VirtIODevice *vdev, uint8_t *data)
{
    struct virtio_fs_config config = { .num_request_queues = cpu_to_le32(1) };

    strpadcpy((char *)config.tag, sizeof(config.tag),
              VPMU_FS_GET_CLASS(vdev)->tag, '\0');
    memcpy(data, &config, sizeof(config));
}

void vpmu_fs_realize(VPMUFs *fs)
{
    VirtIODevice *vdev = VIRTIO_DEVICE(fs);

    virtio_init(vdev, VIRTIO_ID_FS, sizeof(struct virtio_fs_config));
    fs->hiprio = virtio_add_queue(vdev, VPMU_FS_QUEUE_SIZE, handle_kick);
    fs->requests = virtio_add_queue(vdev, VPMU_FS_QUEUE_SIZE, handle_kick);
    fs->call = g_new0(WireCall, 1);
}

void vpmu_fs_unrealize(VPMUFs *fs)
{
    g_free(fs->call);
    virtio_delete_queue(fs->hiprio);
    virtio_delete_queue(fs->requests);
    virtio_cleanup(VIRTIO_DEVICE(fs));
}

static void vpmu_fs_class_init(ObjectClass *class, void *data)
{
    VirtioDeviceClass *vdc = VIRTIO_DEVICE_CLASS(class);

    set_bit(DEVICE_CATEGORY_STORAGE, DEVICE_CLASS(class)->categories);
    vdc->get_features = get_features;
    vdc->get_config = get_config;
}

static void vpmu_fs_pci_realize(VirtIOPCIProxy *proxy, Error **errp)
{
    proxy->nvectors = VECTORS;
    qdev_realize(DEVICE(VPMU_FS_PCI(proxy)->fs), BUS(&proxy->bus), errp);
}

static void vpmu_fs_pci_class_init(ObjectClass *class, void *data)
{
    PCIDeviceClass *pci = PCI_DEVICE_CLASS(class);

    set_bit(DEVICE_CATEGORY_STORAGE, DEVICE_CLASS(class)->categories);
    VIRTIO_PCI_CLASS(class)->realize = vpmu_fs_pci_realize;
    pci->vendor_id = PCI_VENDOR_ID_REDHAT_QUMRANET;
    pci->class_id = PCI_CLASS_STORAGE_OTHER;
}

static const TypeInfo types[] = {
    {
        .name = TYPE_VPMU_FS,
        .parent = TYPE_VIRTIO_DEVICE,
        .abstract = true,
        .instance_size = sizeof(VPMUFs),
        .class_size = sizeof(VPMUFsClass),
        .class_init = vpmu_fs_class_init,
    },
    {
        .name = TYPE_VPMU_FS_PCI,
        .parent = TYPE_VIRTIO_PCI,
        .abstract = true,
        .instance_size = sizeof(VPMUFsPCI),
        .class_init = vpmu_fs_pci_class_init,
    },
};

DEFINE_TYPES(types)
