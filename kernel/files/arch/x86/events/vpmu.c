// SPDX-License-Identifier: GPL-2.0-only
/*
 * Refuse the events that vpmu, an emulated PMU, does not count.
 *
 * vpmu claims to be a real processor, for which tools know hundreds of events.
 * Like hardware it takes any code, and a count of 0 would look like an answer.
 */

#include <linux/init.h>
#include <linux/perf_event.h>

#include <asm/cpuid.h>

#include "perf_event.h"

/* From the hypervisor's base leaf. EAX is 0 for an event that is absent. */
#define VPMU_LEAF_EVENT 2

/*
 * Under KVM, CPUID is a fixed table. That leaf then gives one answer for all,
 * and another lists what the event filter admits: for bits 15:0 of an event,
 * a mask of the values that its bits 35:32 may have.
 */
#define VPMU_EVENT_BORROWED 4
#define VPMU_LEAF_ADMITTED 4

static u32 vpmu_base __ro_after_init;

bool x86_vpmu_lacks(struct perf_event *event)
{
	struct hw_perf_event *hwc = &event->hw;
	u32 eax = vpmu_base + VPMU_LEAF_EVENT;
	u32 ebx, ecx = hwc->config, edx;
	u64 extra = hwc->config >> 32;

	if (!vpmu_base || event->parent)
		return false;

	if (hwc->extra_reg.idx != EXTRA_REG_NONE)
		extra = hwc->extra_reg.config;
	ebx = lower_32_bits(extra);
	edx = upper_32_bits(extra);

	/* cpuid_count() passes nothing in EBX and EDX. */
	asm volatile("cpuid" : "+a"(eax), "+b"(ebx), "+c"(ecx), "+d"(edx));
	if (eax != VPMU_EVENT_BORROWED)
		return !eax;

	cpuid_count(vpmu_base + VPMU_LEAF_ADMITTED, lower_16_bits(hwc->config),
		    &eax, &ebx, &ecx, &edx);
	return !(eax & BIT(upper_32_bits(hwc->config) & 0xf));
}

static int __init vpmu_detect(void)
{
	if (boot_cpu_has(X86_FEATURE_HYPERVISOR))
		vpmu_base =
			hypervisor_cpuid_base("vpmuvpmuvpmu", VPMU_LEAF_EVENT);
	return 0;
}
early_initcall(vpmu_detect);
