// SPDX-License-Identifier: MIT OR GPL-2.0
/*
 * Writes bytes to the AUX buffer of the event that is scheduled on a CPU. Hardware fills the buffer
 * region by region, and can stop only at the end of one.
 */
#include "stand_in.h"

#include <linux/moduleparam.h>

static unsigned int overflows;
module_param(overflows, uint, 0444);
MODULE_PARM_DESC(overflows, "How often a full buffer has stopped a trace");

static void finish_record(struct unit *unit, unsigned long size)
{
	unit->buffer = NULL;
	perf_aux_output_end(&unit->handle, size);
}

bool output_open(struct unit *unit)
{
	struct perf_output_handle *handle = &unit->handle;
	struct trace_buffer *buffer = perf_aux_output_begin(handle, unit->event);

	unit->written = 0;
	unit->buffer = buffer;
	if (!buffer)
		return false;
	if (unit->in_vmx)
		perf_aux_output_flag(handle, PERF_AUX_FLAG_PARTIAL);
	if (buffer->overwrite)
		return true;

	/* The kernel keeps one byte free, but the driver uses it. */
	unsigned long stop = round_down(handle->head + handle->size + 1, buffer->region_size);

	if (stop > handle->head) {
		unit->room = stop - handle->head;
		return true;
	}
	perf_aux_output_flag(handle, PERF_AUX_FLAG_TRUNCATED);
	finish_record(unit, 0);
	return false;
}

void output_close(struct unit *unit)
{
	struct trace_buffer *buffer = unit->buffer;

	if (!buffer)
		return;
	/* Hardware knows where it is in a buffer that overwrites, but not how often it wrapped. */
	if (buffer->overwrite)
		unit->handle.head = (unit->handle.head + unit->written) & (buffer->size - 1);
	finish_record(unit, buffer->overwrite ? buffer->size : unit->written);
}

/* What the driver does at an interrupt. If there is no room, the event stays active but silent. */
static void publish(struct unit *unit)
{
	output_close(unit);
	output_open(unit);
}

/* A full buffer stops the trace even in mid-packet, and no PSB marks where it starts again. */
void output_write(struct unit *unit, const void *bytes, size_t size)
{
	struct trace_buffer *buffer = unit->buffer;

	while (buffer && size && !unit->in_vmx) {
		unsigned long offset = (unit->handle.head + unit->written) & (buffer->size - 1);
		size_t part = min_t(size_t, size, PAGE_SIZE - offset_in_page(offset));

		memcpy(buffer->pages[offset >> PAGE_SHIFT] + offset_in_page(offset), bytes, part);
		unit->written += part;
		buffer->until_psb -= part;
		bytes += part;
		size -= part;
		if (!buffer->overwrite && unit->written == unit->room) {
			overflows++;
			perf_aux_output_flag(&unit->handle, PERF_AUX_FLAG_TRUNCATED);
			publish(unit);
			return;
		}
	}
}

/* The watermark interrupt. Call it between packets only, since readers pad what they copy. */
void output_publish_if_due(struct unit *unit)
{
	if (unit->buffer && !unit->buffer->overwrite &&
	    unit->handle.head + unit->written >= unit->handle.wakeup)
		publish(unit);
}
