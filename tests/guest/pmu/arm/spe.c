// SPDX-License-Identifier: MIT OR GPL-2.0
/*
 * arm_spe_0. A timer samples the address that it interrupts. All else in a record is made up from
 * its number, which is also in its data address or its target.
 */
#include "stand_in.h"

#include <asm/irq_regs.h>
#include <asm/tsc.h>
#include <linux/module.h>

#define TERM_TS_ENABLE BIT(0)
#define TERM_FILTERS_SHIFT 32 /* branch, load, store */
#define LEAST_PERIOD 1024
/* An emulated interrupt is slow, so each one makes the records of this many operations. */
#define TICK (4 * NSEC_PER_MSEC)
#define OPERATIONS_PER_TICK (1 << 19)
#define RECORD_SIZE_MAX 64
#define FIRST_ADDRESS 0x10000000UL
#define NOT_SECURE BIT_ULL(63)

enum { BRANCH, LOAD, STORE, KINDS };

struct unit {
	struct perf_event *event;
	struct perf_output_handle handle;
	struct aux_pages *buffer; /* NULL unless output is open */
	unsigned long written;	  /* bytes since it was opened */
	struct hrtimer timer;
};

struct record {
	u8 bytes[RECORD_SIZE_MAX];
	size_t size;
};

static DEFINE_PER_CPU(struct unit, units);
static atomic_long_t next_number;

static void add_packet(struct record *record, u8 header, u64 payload)
{
	size_t size = 1 << (header >> 4 & 3);

	record->bytes[record->size] = header;
	memcpy(record->bytes + record->size + 1, &payload, size);
	record->size += 1 + size;
}

/* False if the event's filters leave it out. */
static bool make_record(const struct perf_event_attr *attr, struct pt_regs *registers,
			struct record *record)
{
	u64 number = atomic_long_inc_return(&next_number), address = FIRST_ADDRESS + 8 * number;
	unsigned int kind = number % KINDS, filters = attr->config >> TERM_FILTERS_SHIFT & 7;
	bool misses = number % 5 == 0;
	u64 latency = misses ? 200 + number % 100 : 4 + number % 7;
	/* Retired, and: mispredicted; or L1 and TLB accesses, and an L1 miss that goes to memory.
	 */
	u64 events = BIT(1) | (kind == BRANCH ? misses << 7 : 0x14 | (misses ? 0x308 : 0));

	if ((filters && !(filters & BIT(kind))) || latency < attr->config2)
		return false;
	add_packet(record, 0xb0,
		   (registers->ip & GENMASK_ULL(55, 0)) | NOT_SECURE |
			   (user_mode(registers) ? 0 : BIT_ULL(62)));
	add_packet(record, 0x65, current->pid);
	add_packet(record, 0x98, latency);
	add_packet(record, 0x52, events);
	add_packet(record, kind == BRANCH ? 0x4a : 0x49, kind != LOAD);
	add_packet(record, kind == BRANCH ? 0xb1 : 0xb2,
		   address | (kind == BRANCH ? NOT_SECURE : 0));
	record->size += number % 4; /* padding */
	if (attr->config & TERM_TS_ENABLE)
		add_packet(record, 0x71, rdtsc());
	else
		record->bytes[record->size++] = 0x01;
	return true;
}

static void output_open(struct unit *unit)
{
	unit->written = 0;
	unit->buffer = perf_aux_output_begin(&unit->handle, unit->event);
}

static void output_close(struct unit *unit)
{
	if (!unit->buffer)
		return;
	if (unit->buffer->overwrite)
		unit->handle.head = (unit->handle.head + unit->written) & (unit->buffer->size - 1);
	unit->buffer = NULL;
	perf_aux_output_end(&unit->handle, unit->written);
}

/* As with the driver, no record is cut, and bytes are published only at the watermark. */
static void write_record(struct unit *unit, const struct record *record)
{
	static const u8 zeros[RECORD_SIZE_MAX];
	struct aux_pages *buffer = unit->buffer;
	unsigned long at = unit->handle.head + unit->written;
	unsigned long until_end = buffer->size - (at & (buffer->size - 1));
	size_t padding = until_end < record->size ? until_end : 0;

	if (!buffer->overwrite && unit->written + padding + record->size > unit->handle.size) {
		perf_aux_output_flag(&unit->handle, PERF_AUX_FLAG_TRUNCATED);
		output_close(unit);
		return;
	}
	aux_pages_write(buffer, at, zeros, padding);
	aux_pages_write(buffer, at + padding, record->bytes, record->size);
	unit->written += padding + record->size;
	if (!buffer->overwrite && unit->handle.head + unit->written >= unit->handle.wakeup) {
		output_close(unit);
		output_open(unit);
	}
}

static enum hrtimer_restart on_timer(struct hrtimer *timer)
{
	struct unit *unit = container_of(timer, struct unit, timer);
	const struct perf_event_attr *attr = &unit->event->attr;
	struct pt_regs *registers = get_irq_regs();
	u64 count =
		DIV_ROUND_UP(OPERATIONS_PER_TICK, max_t(u64, attr->sample_period, LEAST_PERIOD));

	if (!registers || (user_mode(registers) ? attr->exclude_user : attr->exclude_kernel))
		count = 0;
	while (count-- && unit->buffer) {
		struct record record = {0};

		if (make_record(attr, registers, &record))
			write_record(unit, &record);
	}
	hrtimer_set_expires(timer, ktime_get() + TICK);
	return HRTIMER_RESTART;
}

static int event_init(struct perf_event *event)
{
	if (event->attr.type != event->pmu->type)
		return -ENOENT;
	return event->attr.freq ? -EINVAL : 0;
}

static void event_start(struct perf_event *event, int flags)
{
	struct unit *unit = this_cpu_ptr(&units);

	if (unit->event)
		return;
	unit->event = event;
	output_open(unit);
	if (!unit->buffer) {
		unit->event = NULL;
		return;
	}
	event->hw.state = 0;
	hrtimer_init(&unit->timer, CLOCK_MONOTONIC, HRTIMER_MODE_REL_PINNED_HARD);
	unit->timer.function = on_timer;
	hrtimer_start(&unit->timer, TICK, HRTIMER_MODE_REL_PINNED_HARD);
}

static void event_stop(struct perf_event *event, int flags)
{
	struct unit *unit = this_cpu_ptr(&units);

	if (unit->event != event)
		return;
	hrtimer_cancel(&unit->timer);
	output_close(unit);
	unit->event = NULL;
	event->hw.state = PERF_HES_STOPPED;
}

static struct attribute *format_files[] = {
	TEXT_FILE(ts_enable, "config:0"),	TEXT_FILE(pa_enable, "config:1"),
	TEXT_FILE(pct_enable, "config:2"),	TEXT_FILE(jitter, "config:16"),
	TEXT_FILE(branch_filter, "config:32"),	TEXT_FILE(load_filter, "config:33"),
	TEXT_FILE(store_filter, "config:34"),	TEXT_FILE(event_filter, "config1:0-63"),
	TEXT_FILE(min_latency, "config2:0-11"), NULL,
};

static struct attribute *capability_files[] = {
	TEXT_FILE(min_interval, __stringify(LEAST_PERIOD)),
	NULL,
};

static const struct attribute_group *file_groups[] = {
	&(struct attribute_group){.name = "format", .attrs = format_files},
	&(struct attribute_group){.name = "caps", .attrs = capability_files},
	NULL,
};

static struct pmu pmu = {
	.attr_groups = file_groups,
	.event_init = event_init,
	.start = event_start,
	.stop = event_stop,
};

int spe_register(void)
{
	stand_in_fill(&pmu);
	return perf_pmu_register(&pmu, "arm_spe_0", -1);
}
