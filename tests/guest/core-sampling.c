/*
 * Samples: their number, their place, and what becomes of too many
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "tests/guest/core.h"

/* Long enough that not even a kernel with KASAN throttles it. */
#define PERIOD  INT64_C(500000)
#define PERIODS 20

typedef struct Ring {
    int fd;
    struct perf_event_mmap_page *page;
    uint64_t pmis; /* the ground truth when it was opened */

    /* Of the records that have been consumed: */
    int64_t samples, lost, throttles, unthrottles;
    uint64_t counts[PERIODS]; /* at the first samples */
} Ring;

static Ring open_ring(struct perf_event_attr attr, size_t pages)
{
    Ring ring = { .pmis = truth(VPMU_TRUTH_PMIS, 0) };

    attr.sample_type = PERF_SAMPLE_READ;
    attr.disabled = 1;
    ring.fd = own_event(attr, -1, -1);
    ring.page = map_event(ring.fd, pages);
    control(ring.fd, PERF_EVENT_IOC_ENABLE);
    return ring;
}

static struct perf_event_attr every(uint64_t period, VPMUQuantity quantity)
{
    struct perf_event_attr attr = event_for(quantity);

    attr.sample_period = period;
    return attr;
}

static uint64_t word_at(const Ring *ring, uint64_t offset)
{
    const uint64_t *data = (void *)((char *)ring->page + PAGE);

    return data[offset % ring->page->data_size / sizeof(*data)];
}

static void consume(Ring *ring)
{
    uint64_t head = __atomic_load_n(&ring->page->data_head, __ATOMIC_ACQUIRE);
    struct perf_event_header header;

    for (uint64_t at = ring->page->data_tail; at != head; at += header.size) {
        uint64_t word = word_at(ring, at);

        memcpy(&header, &word, sizeof(header));
        must(header.size && header.size <= head - at);
        if (header.type == PERF_RECORD_SAMPLE && ring->samples < PERIODS) {
            ring->counts[ring->samples] = word_at(ring, at + 8);
        }
        ring->samples += header.type == PERF_RECORD_SAMPLE;
        ring->throttles += header.type == PERF_RECORD_THROTTLE;
        ring->unthrottles += header.type == PERF_RECORD_UNTHROTTLE;
        ring->lost +=
            header.type == PERF_RECORD_LOST ? word_at(ring, at + 16) : 0;
    }
    __atomic_store_n(&ring->page->data_tail, head, __ATOMIC_RELEASE);
}

/* Returns the PMIs that it has had. */
static int64_t finish(Ring *ring)
{
    control(ring->fd, PERF_EVENT_IOC_DISABLE);
    consume(ring);
    return (int64_t)(truth(VPMU_TRUTH_PMIS, 0) - ring->pmis);
}

/* However late a PMI is, the next period ends where it would have. */
static void periods_are_exact(void)
{
    Ring ring = open_ring(every(PERIOD, VPMU_INSTRUCTIONS), 1);
    int64_t pmis;

    for (int i = 0; i < PERIODS; i++) {
        spin(PERIOD / 4);
        usleep(100);
        spin(PERIOD / 4);
    }
    spin(PERIOD / 4);
    pmis = finish(&ring);
    expect_equal(ring.samples, PERIODS);
    expect_equal(pmis, PERIODS);
    for (int64_t i = 0; i < PERIODS; i++) {
        expect_within(ring.counts[i] - (i + 1) * PERIOD, 0, pmi_delay);
    }
}

static void period_changes(void)
{
    Ring ring = open_ring(every(1000 * PERIOD, VPMU_INSTRUCTIONS), 1);
    uint64_t period = PERIOD;

    spin(PERIOD);
    must(ioctl(ring.fd, PERF_EVENT_IOC_PERIOD, &period) == 0);
    spin(5 * PERIOD / 2 + PERIOD / 4);
    finish(&ring);
    expect_equal(ring.samples, 5);
    expect_equal(ring.counts[4] - ring.counts[0], 4 * PERIOD);
}

static void spin_through_periods(void)
{
    for (int i = 0; i < 5; i++) {
        spin_and_sleep();
    }
}

/* This holds whatever happens to the PMIs. */
static void samplers_count(void)
{
    Ring rings[3];

    for (unsigned i = 0; i < LENGTH(rings); i++) {
        rings[i] = open_ring(every(PERIOD + 1009 * i, common_quantity(i)), 4);
    }
    for (unsigned i = 0; i < LENGTH(rings); i++) {
        expect_true_count(count_of, rings[i].fd, common_quantity(i),
                          spin_through_periods);
    }
    for (unsigned i = 0; i < LENGTH(rings); i++) {
        finish(&rings[i]);
        expect_within(rings[i].samples, 1, count_of(rings[i].fd) / PERIOD);
    }
}

static void frequency_is_met(void)
{
    struct perf_event_attr attr = event_for(VPMU_CYCLES);
    uint64_t start, elapsed;
    Ring ring;

    attr.freq = 1;
    attr.sample_freq = 1000;
    ring = open_ring(attr, 16);
    work(100 * MILLISECOND);
    consume(&ring);
    ring.samples = 0;
    start = now_ns();
    work(100 * MILLISECOND);
    elapsed = (now_ns() - start) / MILLISECOND;
    finish(&ring);
    /* The period is estimated from the last tick's count. */
    expect_within(ring.samples, elapsed * 95 / 100, elapsed * 105 / 100);
}

static void throttling_limits_and_ends(void)
{
    int64_t pmis;
    Ring ring;

    write_text("/proc/sys/kernel/perf_event_max_sample_rate", "2000");
    ring = open_ring(every(20000, VPMU_CYCLES), 16);
    work(100 * MILLISECOND);
    pmis = finish(&ring);
    /* Releases differ by one in how many they allow in a tick. */
    expect_within(pmis, 100, 320);
    expect_equal(ring.samples, pmis);
    expect_within(ring.throttles, 9, 110);
    expect_within(ring.unthrottles, ring.throttles - 1, ring.throttles);
}

static void losses_are_counted(void)
{
    Ring ring = open_ring(every(PERIOD, VPMU_CYCLES), 1);
    int64_t pmis;

    /* A page holds 127 of these. */
    for (int i = 0; i < 2; i++) {
        work(160 * PERIOD);
        consume(&ring);
    }
    work(5 * PERIOD);
    pmis = finish(&ring);
    expect_within(ring.lost, 2 * 30, 2 * 40);
    expect_equal(ring.samples + ring.lost, pmis);
}

static void paused_output_is_lost(void)
{
    Ring ring = open_ring(every(PERIOD, VPMU_INSTRUCTIONS), 1);

    must(ioctl(ring.fd, PERF_EVENT_IOC_PAUSE_OUTPUT, 1) == 0);
    spin(3 * PERIOD / 2 + PERIOD / 4);
    must(ioctl(ring.fd, PERF_EVENT_IOC_PAUSE_OUTPUT, 0) == 0);
    spin(2 * PERIOD / 2);
    finish(&ring);
    expect_equal(ring.lost, 3);
    expect_equal(ring.samples, 2);
}

const CoreCase sampling_cases[] = {
    { "periods-are-exact", periods_are_exact },
    { "period-changes", period_changes },
    { "samplers-count", samplers_count },
    { "frequency-is-met", frequency_is_met },
    { "throttling-limits-and-ends", throttling_limits_and_ends },
    { "losses-are-counted", losses_are_counted },
    { "paused-output-is-lost", paused_output_is_lost },
    { NULL, NULL },
};
