// SPDX-License-Identifier: MIT OR GPL-2.0
/* What the two PMUs share. */
#include "stand_in.h"

#include <linux/module.h>
#include <linux/slab.h>

void aux_pages_write(struct aux_pages *buffer, unsigned long offset, const void *bytes, size_t size)
{
	while (size) {
		unsigned long place = offset & (buffer->size - 1);
		size_t part = min_t(size_t, size, PAGE_SIZE - offset_in_page(place));

		memcpy(buffer->pages[place >> PAGE_SHIFT] + offset_in_page(place), bytes, part);
		offset += part;
		bytes += part;
		size -= part;
	}
}

ssize_t show_text(struct device *device, struct device_attribute *attribute, char *out)
{
	return sysfs_emit(
		out, "%s\n",
		(const char *)container_of(attribute, struct dev_ext_attribute, attr)->var);
}

static int event_add(struct perf_event *event, int flags)
{
	event->hw.state = PERF_HES_STOPPED;
	if (!(flags & PERF_EF_START))
		return 0;
	event->pmu->start(event, 0);
	return event->hw.state ? -EINVAL : 0;
}

static void event_read(struct perf_event *event)
{
}

static void *aux_pages_new(struct perf_event *event, void **pages, int count, bool overwrite)
{
	struct aux_pages buffer = {pages, count * PAGE_SIZE, overwrite};

	return kmemdup(&buffer, sizeof(buffer), GFP_KERNEL);
}

static void aux_pages_free(void *buffer)
{
	kfree(buffer);
}

void stand_in_fill(struct pmu *pmu)
{
	pmu->module = THIS_MODULE;
	pmu->capabilities = PERF_PMU_CAP_EXCLUSIVE | PERF_PMU_CAP_ITRACE;
	pmu->task_ctx_nr = perf_sw_context;
	pmu->add = event_add;
	pmu->del = pmu->stop;
	pmu->read = event_read;
	pmu->setup_aux = aux_pages_new;
	pmu->free_aux = aux_pages_free;
}

/* There is no way to unload it: the guest is thrown away. */
static int __init stand_in_init(void)
{
	return spe_register() ?: sinks_init() ?: etm_register();
}

module_init(stand_in_init);
MODULE_DESCRIPTION("Stand-ins for Arm SPE and CoreSight, for tests in a guest");
MODULE_LICENSE("Dual MIT/GPL");
