/*
 * -device vpmu-streams-pci: the QEMU end of hw/host/protocol.h
 *
 * A write is answered at once.  If the socket cannot take all of it, the rest
 * waits here, no further request is accepted, and a lockstep guest is held.  A
 * read always waits for the main loop to bring its answer, however soon that
 * is ready.  So what a lockstep guest sees never depends on the peer's speed.
 *
 * Pending reads are migrated.  What has passed between this QEMU and its peer
 * is not: the destination has a peer of its own, and asks it again.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "accel/tcg/lockstep.h"
#include "chardev/char-fe.h"
#include "hw/host/protocol.h"
#include "hw/host/transport.h"
#include "hw/qdev-properties-system.h"
#include "hw/qdev-properties.h"
#include "migration/qemu-file-types.h"
#include "qapi/error.h"
#include "qemu/error-report.h"
#include "system/runstate.h"

#define TYPE_VPMU_STREAMS "vpmu-streams"
#define VPMU_STREAMS_STATE(obj) \
    OBJECT_CHECK(VPMUStreams, obj, TYPE_VPMU_STREAMS)

#define FIRST_STREAM_ID (FUSE_ROOT_ID + 1)

/* The size of buffer that programs are advised to use. */
#define BLOCK_SIZE 65536

QEMU_BUILD_BUG_ON(WIRE_MAX_DATA > VPMU_MESSAGE_MAX_SIZE);

static const struct {
    const char *name;
    bool live;
} kinds[] = {
#define STREAM_KIND(id, name, live) [id] = { name, live },
    VPMU_STREAMS(STREAM_KIND)
#undef STREAM_KIND
};

typedef struct Read {
    VirtQueueElement *element;
    uint64_t unique;
    uint32_t size;
} Read;

typedef struct Stream {
    GQueue reads;
    bool asked;         /* the peer owes us an answer */
    GByteArray *answer; /* what no read has taken yet, or NULL */
} Stream;

typedef struct VPMUStreams {
    VPMUFs parent_obj;

    CharBackend chardev;
    VMChangeStateEntry *run_state;
    QEMUBH *disconnected;
    bool connected;
    bool holding;
    Stream streams[VPMU_STREAM_COUNT];

    GByteArray *incoming; /* less than one message */
    GByteArray *outgoing;
    size_t sent; /* how much of that */
    unsigned watch;
} VPMUStreams;

typedef struct VPMUStreamsPCI {
    VPMUFsPCI parent_obj;

    VPMUStreams streams;
} VPMUStreamsPCI;

static void update_hold(VPMUStreams *s)
{
    bool hold = s->outgoing->len;

    for (int i = 0; i < VPMU_STREAM_COUNT; i++) {
        hold |= s->streams[i].reads.length && !kinds[i].live;
    }
    if (hold && !s->holding) {
        lockstep_hold();
    } else if (!hold && s->holding) {
        lockstep_release();
    }
    s->holding = hold;
}

static void clear_outgoing(VPMUStreams *s)
{
    g_clear_handle_id(&s->watch, g_source_remove);
    g_byte_array_set_size(s->outgoing, 0);
    s->sent = 0;
}

static gboolean on_writable(void *unused, GIOCondition condition, void *opaque);

static void flush(VPMUStreams *s)
{
    while (s->sent < s->outgoing->len && !s->watch) {
        int written =
            qemu_chr_fe_write(&s->chardev, s->outgoing->data + s->sent,
                              s->outgoing->len - s->sent);

        if (written > 0) {
            s->sent += written;
        } else if (written == 0 || errno == EAGAIN) {
            s->watch = qemu_chr_fe_add_watch(&s->chardev, G_IO_OUT | G_IO_HUP,
                                             on_writable, s);
            break;
        } else {
            break; /* CHR_EVENT_CLOSED tells the rest */
        }
    }
    if (!s->watch) {
        clear_outgoing(s);
    }
}

/* @data is NULL for a message that has none. */
static void send_message(VPMUStreams *s, VPMUMessageType type, VPMUStream id,
                         const void *data, uint32_t size)
{
    const VPMUMessage header = { type, id, size };

    g_byte_array_append(s->outgoing, (const uint8_t *)&header, sizeof(header));
    g_byte_array_append(s->outgoing, data, data ? size : 0);
    flush(s);
}

/* Answer the reads that can be answered, and ask on behalf of the next. */
static void serve_reads(VPMUStreams *s, VPMUStream id)
{
    Stream *stream = &s->streams[id];

    while (stream->reads.length && (stream->answer || !s->connected)) {
        g_autofree Read *read = g_queue_pop_head(&stream->reads);
        GByteArray *answer = stream->answer;
        size_t size = answer ? MIN(read->size, answer->len) : 0;

        vpmu_fs_reply(VPMU_FS(s), read->element, read->unique,
                      answer ? 0 : -EIO, answer ? answer->data : NULL, size);
        if (answer && size < answer->len) {
            g_byte_array_remove_range(answer, 0, size);
        } else {
            g_clear_pointer(&stream->answer, g_byte_array_unref);
        }
    }
    if (stream->reads.length && !stream->asked) {
        const Read *read = g_queue_peek_head(&stream->reads);

        stream->asked = true;
        send_message(s, VPMU_MESSAGE_READ, id, NULL, read->size);
    }
}

/* Something has happened on the host's side. */
static void catch_up(VPMUStreams *s)
{
    /* A machine that is stopped may be in the middle of being saved. */
    if (runstate_is_running()) {
        for (int i = 0; i < VPMU_STREAM_COUNT; i++) {
            serve_reads(s, i);
        }
        vpmu_fs_resume(VPMU_FS(s));
    }
    update_hold(s);
}

static gboolean on_writable(void *unused, GIOCondition condition, void *opaque)
{
    VPMUStreams *s = opaque;

    s->watch = 0;
    flush(s);
    catch_up(s);
    return G_SOURCE_REMOVE;
}

static void on_run_state(void *opaque, bool running, RunState state)
{
    catch_up(opaque);
}

static void forget_peer(VPMUStreams *s)
{
    s->connected = false;
    clear_outgoing(s);
    g_byte_array_set_size(s->incoming, 0);
    for (int i = 0; i < VPMU_STREAM_COUNT; i++) {
        s->streams[i].asked = false;
    }
}

static void on_disconnected(void *opaque)
{
    catch_up(opaque);
}

static void on_event(void *opaque, QEMUChrEvent event)
{
    VPMUStreams *s = opaque;

    if (event == CHR_EVENT_OPENED) {
        s->connected = true;
    } else if (event == CHR_EVENT_CLOSED) {
        forget_peer(s);
        /* This can be inside a write, with the chardev's lock held. */
        qemu_bh_schedule(s->disconnected);
    }
}

static int can_receive(void *opaque)
{
    return VPMU_MESSAGE_MAX_SIZE;
}

static void receive(void *opaque, const uint8_t *data, int size)
{
    VPMUStreams *s = opaque;
    VPMUMessage header;

    g_byte_array_append(s->incoming, data, size);
    while (s->incoming->len >= sizeof(header)) {
        Stream *stream;

        memcpy(&header, s->incoming->data, sizeof(header));
        if (header.type != VPMU_MESSAGE_DATA ||
            header.stream >= VPMU_STREAM_COUNT ||
            header.size > VPMU_MESSAGE_MAX_SIZE ||
            !s->streams[header.stream].asked) {
            error_report(TYPE_VPMU_STREAMS ": the peer broke the protocol");
            forget_peer(s);
            qemu_chr_fe_disconnect(&s->chardev);
            break;
        }
        if (s->incoming->len < sizeof(header) + header.size) {
            break;
        }
        stream = &s->streams[header.stream];
        stream->asked = false;
        stream->answer = g_byte_array_append(g_byte_array_new(),
                                             s->incoming->data + sizeof(header),
                                             header.size);
        g_byte_array_remove_range(s->incoming, 0, sizeof(header) + header.size);
    }
    catch_up(s);
}

static int do_read(VPMUStreams *s, VPMUStream id, WireCall *call,
                   VirtQueueElement *element)
{
    const struct fuse_read_in *in = wire_take(call, sizeof(*in));
    Read *read;

    if (!in || !in->size || in->size > call->room) {
        return -EINVAL;
    }
    if (vpmu_stream_is_output(id)) {
        return -EBADF;
    }
    read = g_new(Read, 1);
    *read = (Read){ element, call->request.header.unique, in->size };
    g_queue_push_tail(&s->streams[id].reads, read);
    serve_reads(s, id);
    update_hold(s);
    return VPMU_FS_DEFERRED;
}

static int do_write(VPMUStreams *s, VPMUStream id, WireCall *call)
{
    const struct fuse_write_in *in = wire_take(call, sizeof(*in));
    const void *data = in ? wire_take(call, in->size) : NULL;
    struct fuse_write_out *out = wire_put(call, sizeof(*out));

    if (!data) {
        return -EINVAL;
    }
    if (!vpmu_stream_is_output(id)) {
        return -EBADF;
    }
    if (!s->connected) {
        return -EIO;
    }
    out->size = in->size;
    send_message(s, VPMU_MESSAGE_WRITE, id, data, in->size);
    update_hold(s);
    return 0;
}

static struct fuse_attr attributes(uint64_t node)
{
    return (struct fuse_attr){
        .ino = node,
        .mode = node == FUSE_ROOT_ID ? S_IFDIR | 0555 : S_IFREG | 0666,
        .nlink = 1,
        .atime = VPMU_GUEST_EPOCH,
        .mtime = VPMU_GUEST_EPOCH,
        .ctime = VPMU_GUEST_EPOCH,
        .blksize = BLOCK_SIZE,
    };
}

static int do_lookup(WireCall *call)
{
    const char *name = wire_take_string(call);
    struct fuse_entry_out *out = wire_put(call, sizeof(*out));

    for (int i = 0; name && i < VPMU_STREAM_COUNT; i++) {
        if (g_str_equal(name, kinds[i].name)) {
            out->nodeid = FIRST_STREAM_ID + i;
            out->entry_valid = out->attr_valid = WIRE_FOREVER;
            out->attr = attributes(out->nodeid);
            return 0;
        }
    }
    return -ENOENT;
}

static int do_getattr(WireCall *call)
{
    struct fuse_attr_out *out = wire_put(call, sizeof(*out));

    out->attr_valid = WIRE_FOREVER;
    out->attr = attributes(call->request.header.nodeid);
    return 0;
}

static int do_open(WireCall *call)
{
    struct fuse_open_out *out = wire_put(call, sizeof(*out));

    out->open_flags = FOPEN_DIRECT_IO | FOPEN_STREAM | FOPEN_NOFLUSH;
    return 0;
}

static int vpmu_streams_serve(VPMUFs *fs, WireCall *call,
                              VirtQueueElement *element)
{
    VPMUStreams *s = VPMU_STREAMS_STATE(fs);
    uint64_t id = call->request.header.nodeid - FIRST_STREAM_ID;
    bool is_stream = id < VPMU_STREAM_COUNT;

    switch (call->request.header.opcode) {
    case FUSE_INIT:
        return wire_init(call, FUSE_ATOMIC_O_TRUNC);
    case FUSE_LOOKUP:
        return do_lookup(call);
    case FUSE_GETATTR:
    case FUSE_SETATTR: /* as on a terminal, truncation does nothing */
        return do_getattr(call);
    case FUSE_OPEN:
        return do_open(call);
    case FUSE_READ:
        return is_stream ? do_read(s, id, call, element) : -EBADF;
    case FUSE_WRITE:
        return is_stream ? do_write(s, id, call) : -EBADF;
    case FUSE_STATFS:
        return wire_statfs(call);
    case FUSE_IOCTL:
        return -ENOTTY;
    default:
        return -ENOSYS;
    }
}

/* An answer that is still to come will serve the stream's next read. */
static void vpmu_streams_reset(VirtIODevice *vdev)
{
    VPMUStreams *s = VPMU_STREAMS_STATE(vdev);

    for (int i = 0; i < VPMU_STREAM_COUNT; i++) {
        while (s->streams[i].reads.length) {
            g_autofree Read *read = g_queue_pop_head(&s->streams[i].reads);

            virtqueue_detach_element(VPMU_FS(s)->requests, read->element, 0);
            g_free(read->element);
        }
    }
    update_hold(s);
}

static void vpmu_streams_save(VirtIODevice *vdev, QEMUFile *f)
{
    VPMUStreams *s = VPMU_STREAMS_STATE(vdev);

    for (int i = 0; i < VPMU_STREAM_COUNT; i++) {
        qemu_put_be32(f, s->streams[i].reads.length);
        for (GList *link = s->streams[i].reads.head; link; link = link->next) {
            const Read *read = link->data;

            qemu_put_be64(f, read->unique);
            qemu_put_be32(f, read->size);
            qemu_put_virtqueue_element(vdev, f, read->element);
        }
    }
}

static int vpmu_streams_load(VirtIODevice *vdev, QEMUFile *f, int version)
{
    VPMUStreams *s = VPMU_STREAMS_STATE(vdev);

    for (int i = 0; i < VPMU_STREAM_COUNT; i++) {
        uint32_t count = qemu_get_be32(f);

        if (count > VIRTQUEUE_MAX_SIZE) {
            return -EINVAL;
        }
        while (count--) {
            uint64_t unique = qemu_get_be64(f);
            uint32_t size = qemu_get_be32(f);
            Read *read;

            if (!size || size > WIRE_MAX_DATA) {
                return -EINVAL;
            }
            read = g_new(Read, 1);
            *read = (Read){ qemu_get_virtqueue_element(
                                vdev, f, sizeof(VirtQueueElement)),
                            unique, size };
            g_queue_push_tail(&s->streams[i].reads, read);
        }
    }
    update_hold(s);
    return 0;
}

static bool vpmu_streams_is_busy(VPMUFs *fs)
{
    return VPMU_STREAMS_STATE(fs)->outgoing->len;
}

static void vpmu_streams_realize(DeviceState *dev, Error **errp)
{
    VPMUStreams *s = VPMU_STREAMS_STATE(dev);

    if (!qemu_chr_fe_backend_connected(&s->chardev)) {
        error_setg(errp, "the 'chardev' property is required");
        return;
    }
    vpmu_fs_realize(VPMU_FS(s));
    s->incoming = g_byte_array_new();
    s->outgoing = g_byte_array_new();
    s->disconnected = virtio_bh_new_guarded(dev, on_disconnected, s);
    s->run_state = qdev_add_vm_change_state_handler(dev, on_run_state, s);
    qemu_chr_fe_set_handlers(&s->chardev, can_receive, receive, on_event, NULL,
                             s, NULL, true);
}

static void vpmu_streams_unrealize(DeviceState *dev)
{
    VPMUStreams *s = VPMU_STREAMS_STATE(dev);

    qemu_chr_fe_deinit(&s->chardev, false);
    qemu_del_vm_change_state_handler(s->run_state);
    qemu_bh_delete(s->disconnected);
    forget_peer(s);
    vpmu_streams_reset(VIRTIO_DEVICE(s));
    for (int i = 0; i < VPMU_STREAM_COUNT; i++) {
        g_clear_pointer(&s->streams[i].answer, g_byte_array_unref);
    }
    g_byte_array_unref(s->incoming);
    g_byte_array_unref(s->outgoing);
    vpmu_fs_unrealize(VPMU_FS(s));
}

static const VMStateDescription vmstate_vpmu_streams = {
    .name = TYPE_VPMU_STREAMS,
    .version_id = 1,
    .minimum_version_id = 1,
    .fields =
        (const VMStateField[]){ VMSTATE_VIRTIO_DEVICE, VMSTATE_END_OF_LIST() },
};

static const Property vpmu_streams_properties[] = {
    DEFINE_PROP_CHR("chardev", VPMUStreams, chardev),
};

static void vpmu_streams_class_init(ObjectClass *class, void *data)
{
    DeviceClass *dc = DEVICE_CLASS(class);
    VirtioDeviceClass *vdc = VIRTIO_DEVICE_CLASS(class);
    VPMUFsClass *fc = VPMU_FS_CLASS(class);

    dc->vmsd = &vmstate_vpmu_streams;
    device_class_set_props(dc, vpmu_streams_properties);
    vdc->realize = vpmu_streams_realize;
    vdc->unrealize = vpmu_streams_unrealize;
    vdc->reset = vpmu_streams_reset;
    vdc->save = vpmu_streams_save;
    vdc->load = vpmu_streams_load;
    fc->tag = VPMU_TAG_STREAMS;
    fc->serve = vpmu_streams_serve;
    fc->is_busy = vpmu_streams_is_busy;
}

static void vpmu_streams_pci_init(Object *obj)
{
    VPMUStreams *s = &((VPMUStreamsPCI *)obj)->streams;

    virtio_instance_init_common(obj, s, sizeof(*s), TYPE_VPMU_STREAMS);
    VPMU_FS_PCI(obj)->fs = VPMU_FS(s);
}

static void vpmu_streams_register(void)
{
    static const TypeInfo device = {
        .name = TYPE_VPMU_STREAMS,
        .parent = TYPE_VPMU_FS,
        .instance_size = sizeof(VPMUStreams),
        .class_init = vpmu_streams_class_init,
    };
    static const VirtioPCIDeviceTypeInfo pci = {
        .base_name = TYPE_VPMU_STREAMS "-pci-base",
        .non_transitional_name = TYPE_VPMU_STREAMS "-pci",
        .parent = TYPE_VPMU_FS_PCI,
        .instance_size = sizeof(VPMUStreamsPCI),
        .instance_init = vpmu_streams_pci_init,
    };

    type_register_static(&device);
    virtio_pci_types_register(&pci);
}

type_init(vpmu_streams_register)
