// SPDX-License-Identifier: MIT OR GPL-2.0
/* Writes bytes to the AUX buffer of the event that is scheduled on a CPU. */
#include "stand_in.h"

bool output_open(struct unit *unit)
{
	unit->written = 0;
	unit->buffer = perf_aux_output_begin(&unit->handle, unit->event);
	unit->event->hw.state = unit->buffer ? 0 : PERF_HES_STOPPED;
	return unit->buffer;
}

void output_close(struct unit *unit)
{
	struct trace_buffer *buffer = unit->buffer;
	unsigned long size = unit->written;

	if (!buffer)
		return;
	/* Hardware knows where it is in a buffer that overwrites, but not how often it wrapped. */
	if (buffer->overwrite) {
		unit->handle.head = (unit->handle.head + size) & (buffer->size - 1);
		size = buffer->size;
	}
	unit->buffer = NULL;
	unit->event->hw.state = PERF_HES_STOPPED;
	perf_aux_output_end(&unit->handle, size);
}

/* A full buffer stops the trace, even in mid-packet, and the kernel then disables the event. */
void output_write(struct unit *unit, const void *bytes, size_t size)
{
	struct trace_buffer *buffer = unit->buffer;

	while (buffer && size) {
		unsigned long offset = (unit->handle.head + unit->written) & (buffer->size - 1);
		size_t part = min_t(size_t, size, PAGE_SIZE - offset_in_page(offset));

		if (!buffer->overwrite)
			part = min_t(size_t, part, unit->handle.size - unit->written);
		if (!part) {
			buffer->until_psb = 0;
			perf_aux_output_flag(&unit->handle, PERF_AUX_FLAG_TRUNCATED);
			output_close(unit);
			return;
		}
		memcpy(buffer->pages[offset >> PAGE_SHIFT] + offset_in_page(offset), bytes, part);
		unit->written += part;
		buffer->until_psb -= part;
		bytes += part;
		size -= part;
	}
}

/* The watermark interrupt. Call it between packets only, since readers pad what they copy. */
void output_publish_if_due(struct unit *unit)
{
	struct trace_buffer *buffer = unit->buffer;

	if (!buffer || buffer->overwrite || unit->handle.head + unit->written < unit->handle.wakeup)
		return;
	output_close(unit);
	if (!output_open(unit))
		buffer->until_psb = 0;
}
