// SPDX-License-Identifier: MIT OR GPL-2.0
/* What user space sees: the intel_pt PMU, and a device that adds raw bytes to its trace. */
#include "stand_in.h"

#include <asm/tsc.h>
#include <linux/miscdevice.h>
#include <linux/module.h>
#include <linux/slab.h>

#define LONGEST_RAW_WRITE 65536

/* A bit for each value that the term may have. sysfs shows them without the prefix. */
#define CYCLE_THRESHOLDS 0x3fff
#define MTC_PERIODS 0x249
#define PSB_PERIODS 0x3f
#define HEX_DIGITS(number) (__stringify(number) + 2)

DEFINE_PER_CPU(struct unit, units);

static bool config_is_valid(u64 config)
{
	const u64 known = TERM_PT | TERM_CYC | TERM_PWR_EVT | TERM_FUP_ON_PTW | TERM_MTC |
			  TERM_TSC | TERM_NORETCOMP | TERM_PTW | TERM_BRANCH | TERM_MTC_PERIOD |
			  TERM_CYC_THRESH | TERM_PSB_PERIOD;

	return !(config & ~known) && (config & TERM_PT || !(config & TERM_BRANCH)) &&
	       (config & TERM_PTW || !(config & TERM_FUP_ON_PTW)) &&
	       CYCLE_THRESHOLDS & BIT(FIELD_GET(TERM_CYC_THRESH, config)) &&
	       MTC_PERIODS & BIT(FIELD_GET(TERM_MTC_PERIOD, config)) &&
	       PSB_PERIODS & BIT(FIELD_GET(TERM_PSB_PERIOD, config));
}

static int event_init(struct perf_event *event)
{
	if (event->attr.type != event->pmu->type)
		return -ENOENT;
	return config_is_valid(event->attr.config) ? 0 : -EINVAL;
}

static void event_start(struct perf_event *event, int flags)
{
	struct unit *unit = this_cpu_ptr(&units);

	if (!output_open(unit))
		return;
	event->hw.state = 0;
	/* Only an event's first start forces a PSB and logs ITRACE_START. */
	if (!(event->attach_state & PERF_ATTACH_ITRACE)) {
		event->attach_state |= PERF_ATTACH_ITRACE;
		unit->buffer->until_psb = 0;
	}
	stepper_start(unit);
}

static void event_stop(struct perf_event *event, int flags)
{
	struct unit *unit = this_cpu_ptr(&units);

	if (unit->event != event)
		return;
	event->hw.state = PERF_HES_STOPPED;
	stepper_stop(unit);
	output_close(unit);
}

static int event_add(struct perf_event *event, int flags)
{
	struct unit *unit = this_cpu_ptr(&units);

	if (unit->event)
		return -EBUSY;
	unit->event = event;
	event->hw.state = PERF_HES_STOPPED;
	if (!(flags & PERF_EF_START))
		return 0;
	event_start(event, 0);
	if (unit->buffer)
		return 0;
	unit->event = NULL;
	return -EINVAL;
}

static void event_remove(struct perf_event *event, int flags)
{
	event_stop(event, flags);
	this_cpu_ptr(&units)->event = NULL;
}

/* There is no count to read, and the stepper looks at the filters as it goes. */
static void event_do_nothing(struct perf_event *event)
{
}

static void *buffer_new(struct perf_event *event, void **pages, int count, bool overwrite)
{
	struct trace_buffer *buffer = kzalloc(sizeof(*buffer), GFP_KERNEL);
	/* The kernel allocates runs of pages, no longer than the watermark. Each is a region. */
	struct page *first = virt_to_page(pages[0]);

	if (buffer) {
		buffer->region_size = PAGE_SIZE << (PagePrivate(first) ? page_private(first) : 0);
		buffer->pages = pages;
		buffer->size = count * PAGE_SIZE;
		buffer->overwrite = overwrite;
	}
	return buffer;
}

static void buffer_free(void *buffer)
{
	kfree(buffer);
}

static int filters_validate(struct list_head *filters)
{
	struct perf_addr_filter *filter;

	list_for_each_entry(filter, filters, entry)
	{
		if (!filter->size || filter->action != PERF_ADDR_FILTER_ACTION_FILTER)
			return -EOPNOTSUPP;
	}
	return 0;
}

static ssize_t show_text(struct device *device, struct device_attribute *attribute, char *out)
{
	const char *text = container_of(attribute, struct dev_ext_attribute, attr)->var;

	return sysfs_emit(out, "%s\n", text);
}

#define TEXT_FILE(name, text)                                                                      \
	(&(struct dev_ext_attribute){__ATTR(name, 0444, show_text, NULL), text}.attr.attr)

static struct attribute *format_files[] = {
	TEXT_FILE(pt, "config:0"),
	TEXT_FILE(cyc, "config:1"),
	TEXT_FILE(pwr_evt, "config:4"),
	TEXT_FILE(fup_on_ptw, "config:5"),
	TEXT_FILE(mtc, "config:9"),
	TEXT_FILE(tsc, "config:10"),
	TEXT_FILE(noretcomp, "config:11"),
	TEXT_FILE(ptw, "config:12"),
	TEXT_FILE(branch, "config:13"),
	TEXT_FILE(mtc_period, "config:14-17"),
	TEXT_FILE(cyc_thresh, "config:19-22"),
	TEXT_FILE(psb_period, "config:24-27"),
	TEXT_FILE(event, "config:31"),
	TEXT_FILE(notnt, "config:55"),
	NULL,
};

/* Those of a Skylake, with the PTWRITE and power events of later CPUs. */
static struct attribute *capability_files[] = {
	TEXT_FILE(cr3_filtering, "1"),
	TEXT_FILE(cycle_thresholds, HEX_DIGITS(CYCLE_THRESHOLDS)),
	TEXT_FILE(event_trace, "0"),
	TEXT_FILE(ip_filtering, "1"),
	TEXT_FILE(max_subleaf, "1"),
	TEXT_FILE(mtc, "1"),
	TEXT_FILE(mtc_periods, HEX_DIGITS(MTC_PERIODS)),
	TEXT_FILE(num_address_ranges, __stringify(ADDRESS_RANGES)),
	TEXT_FILE(output_subsys, "0"),
	TEXT_FILE(payloads_lip, "0"),
	TEXT_FILE(power_event_trace, "1"),
	TEXT_FILE(psb_cyc, "1"),
	TEXT_FILE(psb_periods, HEX_DIGITS(PSB_PERIODS)),
	TEXT_FILE(ptwrite, "1"),
	TEXT_FILE(single_range_output, "1"),
	TEXT_FILE(tnt_disable, "0"),
	TEXT_FILE(topa_multiple_entries, "1"),
	TEXT_FILE(topa_output, "1"),
	NULL,
};

static char bus_ratio[12];

static struct attribute *timing_files[] = {
	TEXT_FILE(max_nonturbo_ratio, bus_ratio),
	TEXT_FILE(tsc_art_ratio, "0:0"), /* as in the emulated CPUID, which perf reads */
	NULL,
};

static const struct attribute_group *file_groups[] = {
	&(struct attribute_group){.name = "format", .attrs = format_files},
	&(struct attribute_group){.name = "caps", .attrs = capability_files},
	&(struct attribute_group){.attrs = timing_files},
	NULL,
};

static struct pmu pmu = {
	.module = THIS_MODULE,
	.attr_groups = file_groups,
	.capabilities = PERF_PMU_CAP_EXCLUSIVE | PERF_PMU_CAP_ITRACE,
	.task_ctx_nr = perf_sw_context,
	.event_init = event_init,
	.add = event_add,
	.del = event_remove,
	.start = event_start,
	.stop = event_stop,
	.read = event_do_nothing,
	.setup_aux = buffer_new,
	.free_aux = buffer_free,
	.nr_addr_filters = ADDRESS_RANGES,
	.addr_filters_validate = filters_validate,
	.addr_filters_sync = event_do_nothing,
};

/* For packets that stepping never makes, and for volume. They go to the writer's CPU. */
static ssize_t raw_write(struct file *file, const char __user *from, size_t size, loff_t *offset)
{
	unsigned long flags;
	void *bytes;

	size = min_t(size_t, size, LONGEST_RAW_WRITE);
	bytes = memdup_user(from, size);
	if (IS_ERR(bytes))
		return PTR_ERR(bytes);
	local_irq_save(flags);
	output_write(this_cpu_ptr(&units), bytes, size);
	output_publish_if_due(this_cpu_ptr(&units));
	local_irq_restore(flags);
	kfree(bytes);
	return size;
}

static struct miscdevice raw_device = {
	.minor = MISC_DYNAMIC_MINOR,
	.name = "stand-in-pt",
	.mode = 0666,
	.fops = &(struct file_operations){.owner = THIS_MODULE, .write = raw_write},
};

/* There is no way to unload it: the guest is thrown away. */
static int __init stand_in_init(void)
{
	int result = stepper_register();

	snprintf(bus_ratio, sizeof(bus_ratio), "%u", tsc_khz / 100000);
	if (result == 0)
		result = misc_register(&raw_device);
	return result ?: perf_pmu_register(&pmu, "intel_pt", -1);
}

module_init(stand_in_init);
MODULE_DESCRIPTION("A stand-in for Intel PT, for tests in a guest");
MODULE_LICENSE("Dual MIT/GPL");
