// SPDX-License-Identifier: MIT OR GPL-2.0
/*
 * cs_etm, with an ETMv4 for each CPU. The guest can't run A64 code, so a program writes the path
 * that such code takes to /dev/stand-in-etm, and the writer's CPU traces that as if it had run.
 *
 * A write is 64-bit words. The first is the address to start at. Each of the rest is an element in
 * its low two bits, and the address that it leads to. Nothing is taken while the event is stopped.
 */
#include "stand_in.h"

#include <asm/tsc.h>
#include <linux/miscdevice.h>
#include <linux/module.h>
#include <linux/uaccess.h>
#include <linux/version.h>

#define TERM_CONTEXTID BIT(14)
#define TERM_TIMESTAMP BIT(28)
#define SYNC_PERIOD 1024
#define WORDS_MAX 64
#define ELEMENT_SIZE_MAX 96 /* with a sync point before it */

enum { NOT_TAKEN, DIRECT, INDIRECT, SYSTEM_CALL, ELEMENT_MASK = 3 };

struct unit {
	struct perf_event *event;
	struct sink_path path;
	long until_sync;  /* bytes; one is due at 0 or less */
	pid_t tid;	  /* being traced; 0 while tracing is off */
	u64 address;	  /* of its next instruction */
	u64 last_address; /* in a packet */
};

static DEFINE_PER_CPU(struct unit, units);

/* As in sysfs: 1 when timestamps are the CPU's counter. */
static int ts_source = 1;
module_param(ts_source, int, 0644);

static void emit(struct unit *unit, const u8 *bytes, size_t size)
{
	sink_write(&unit->path, bytes, size);
	unit->until_sync -= size;
}

#define EMIT(unit, ...) emit(unit, (const u8[]){__VA_ARGS__}, sizeof((const u8[]){__VA_ARGS__}))

static void emit_timestamp(struct unit *unit)
{
	u64 time = ts_source == 1 ? rdtsc() : rdtsc() / 64 + BIT_ULL(40);

	if (!(unit->event->attr.config & TERM_TIMESTAMP))
		return;
	EMIT(unit, 0x02);
	for (int i = 0; i < 8; i++, time >>= 7)
		EMIT(unit, time | 0x80);
	EMIT(unit, time);
}

static void emit_long_address(struct unit *unit, u8 header, u64 at)
{
	EMIT(unit, header, at >> 2 & 0x7f, at >> 9 & 0x7f, at >> 16, at >> 24, at >> 32, at >> 40,
	     at >> 48, at >> 56);
	unit->last_address = at;
}

static void emit_address(struct unit *unit, u64 at)
{
	if ((at ^ unit->last_address) >> 17) {
		emit_long_address(unit, 0x9d, at);
		return;
	}
	EMIT(unit, 0x95, at >> 2 | 0x80, at >> 9);
	unit->last_address = at;
}

/* Says where it is, at a sync point or when tracing goes on. */
static void emit_place(struct unit *unit, u64 address)
{
	bool goes_on = unit->tid != current->pid || unit->address != address;
	pid_t tid = current->pid;

	if (!goes_on && unit->until_sync > 0)
		return;
	if (unit->until_sync <= 0) {
		unit->until_sync = SYNC_PERIOD;
		EMIT(unit, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0x80, 0x01, 0x01, 0x00);
	}
	if (goes_on)
		EMIT(unit, 0x04);
	emit_long_address(unit, 0x85, address);
	if (unit->event->attr.config & TERM_CONTEXTID)
		EMIT(unit, 0xb0, tid, tid >> 8, tid >> 16, tid >> 24);
	else
		EMIT(unit, 0x30);
	emit_timestamp(unit);
	unit->tid = tid;
}

static void trace_element(struct unit *unit, u64 from, u64 word)
{
	unsigned int element = word & ELEMENT_MASK;

	emit_place(unit, from);
	unit->address = word & ~(u64)ELEMENT_MASK;
	if (element == SYSTEM_CALL) {
		EMIT(unit, 0x06, 0x05);
		unit->tid = 0;
	} else {
		EMIT(unit, 0xf6 | (element != NOT_TAKEN));
	}
	if (element >= INDIRECT)
		emit_address(unit, unit->address);
	if (element == SYSTEM_CALL)
		emit_timestamp(unit);
}

/* Gives the bytes of the elements that were traced, which leaves out the first word. */
static ssize_t path_write(struct file *file, const char __user *from, size_t size, loff_t *offset)
{
	size_t count = min_t(size_t, size / sizeof(u64), WORDS_MAX), done = 0;
	u64 words[WORDS_MAX];
	unsigned long flags;
	struct unit *unit;

	if (copy_from_user(words, from, count * sizeof(u64)))
		return -EFAULT;
	local_irq_save(flags);
	unit = this_cpu_ptr(&units);
	for (; done + 1 < count && sink_has_room(&unit->path, ELEMENT_SIZE_MAX); done++)
		trace_element(unit, words[done] & ~(u64)ELEMENT_MASK, words[done + 1]);
	if (done && unit->path.buffer)
		emit_timestamp(unit);
	local_irq_restore(flags);
	return done * sizeof(u64);
}

static struct miscdevice path_device = {
	.minor = MISC_DYNAMIC_MINOR,
	.name = "stand-in-etm",
	.mode = 0666,
	.fops = &(struct file_operations){.owner = THIS_MODULE, .write = path_write},
};

static int event_init(struct perf_event *event)
{
	return event->attr.type == event->pmu->type ? 0 : -ENOENT;
}

static void event_start(struct perf_event *event, int flags)
{
	struct unit *unit = this_cpu_ptr(&units);

	if (unit->event || !sink_open(&unit->path, event))
		return;
	unit->event = event;
	unit->path.trace_id = 0x10 + 2 * smp_processor_id();
	unit->until_sync = unit->tid = 0;
	event->hw.state = 0;
#if LINUX_VERSION_CODE >= KERNEL_VERSION(6, 4, 0)
	if (!(event->hw.config & BIT(smp_processor_id())))
		perf_report_aux_output_id(event, unit->path.trace_id);
	event->hw.config |= BIT(smp_processor_id());
#endif
}

static void event_stop(struct perf_event *event, int flags)
{
	struct unit *unit = this_cpu_ptr(&units);

	if (unit->event != event)
		return;
	sink_close(&unit->path);
	unit->event = NULL;
	event->hw.state = PERF_HES_STOPPED;
}

static struct attribute *format_files[] = {
	TEXT_FILE(branch_broadcast, "config:8"),
	TEXT_FILE(cycacc, "config:12"),
	TEXT_FILE(contextid, "config:14"),
	TEXT_FILE(contextid1, "config:14"),
	TEXT_FILE(contextid2, "config:15"),
	TEXT_FILE(timestamp, "config:28"),
	TEXT_FILE(retstack, "config:29"),
	TEXT_FILE(sinkid, "config2:0-31"),
	NULL,
};

static struct attribute *sink_files[] = {TEXT_FILE(tmc_etr0, "0x1"), TEXT_FILE(trbe0, "0x2"), NULL};

static const struct attribute_group *pmu_groups[] = {
	&(struct attribute_group){.name = "format", .attrs = format_files},
	&(struct attribute_group){.name = "sinks", .attrs = sink_files},
	NULL,
};

static ssize_t show_ts_source(struct device *device, struct device_attribute *attribute, char *out)
{
	return sysfs_emit(out, "%d\n", ts_source);
}

/* Those of a Cortex-A55, without the branch broadcast, cycle counts and return stack. */
static struct attribute *id_files[] = {
	TEXT_FILE(trcidr0, "0x28000c01"),
	TEXT_FILE(trcidr1, "0x4100f422"),
	TEXT_FILE(trcidr2, "0x20001088"),
	TEXT_FILE(trcidr8, "0x0"),
	NULL,
};

static struct attribute *management_files[] = {TEXT_FILE(trcauthstatus, "0x8c"), NULL};

static struct attribute *unit_files[] = {
	&(struct device_attribute)__ATTR(ts_source, 0444, show_ts_source, NULL).attr,
	NULL,
};

static const struct attribute_group *unit_groups[] = {
	&(struct attribute_group){.name = "trcidr", .attrs = id_files},
	&(struct attribute_group){.name = "mgmt", .attrs = management_files},
	&(struct attribute_group){.attrs = unit_files},
	NULL,
};

static struct pmu pmu = {
	.attr_groups = pmu_groups,
	.event_init = event_init,
	.start = event_start,
	.stop = event_stop,
};

static int add_unit_folder(int cpu)
{
	struct kobject *folder;
	char name[16];

	snprintf(name, sizeof(name), "cpu%d", cpu);
	folder = kobject_create_and_add(name, &pmu.dev->kobj);
	return folder ? sysfs_create_groups(folder, unit_groups) : -ENOMEM;
}

int etm_register(void)
{
	int cpu, result;

	stand_in_fill(&pmu);
	result = misc_register(&path_device) ?: perf_pmu_register(&pmu, "cs_etm", -1);
	for_each_possible_cpu(cpu) result = result ?: add_unit_folder(cpu);
	return result;
}
