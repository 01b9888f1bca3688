// SPDX-License-Identifier: MIT OR GPL-2.0
/*
 * CoreSight's sinks. The ETR packs all CPUs' bytes into frames in memory of its own, and the last
 * CPU to stop copies them all into its own buffer. TRBE writes one CPU's bytes as they are.
 */
#include "stand_in.h"

#include <linux/vmalloc.h>

#define FRAME_BYTES 16
#define FLAGS_AT (FRAME_BYTES - 1)
#define ETR_SIZE (4 << 20)
/* So that a reader who starts at any frame soon knows whose the bytes are. */
#define ID_REPEATED_EVERY (8 * FRAME_BYTES)
#define NO_ID 0xff

static struct {
	raw_spinlock_t lock;
	unsigned int users;
	u8 *bytes;
	size_t size;
	u8 id;
} etr = {.lock = __RAW_SPIN_LOCK_UNLOCKED(etr.lock)};

int sinks_init(void)
{
	etr.bytes = vmalloc(ETR_SIZE);
	return etr.bytes ? 0 : -ENOMEM;
}

static u8 *frame_flags(void)
{
	return &etr.bytes[etr.size | FLAGS_AT];
}

static u8 flag_here(void)
{
	return BIT(etr.size % FRAME_BYTES / 2);
}

static void put(u8 byte, bool flagged)
{
	if (etr.size % FRAME_BYTES == 0)
		*frame_flags() = 0;
	*frame_flags() |= flagged ? flag_here() : 0;
	etr.bytes[etr.size++] = byte;
	etr.size += etr.size % FRAME_BYTES == FLAGS_AT;
}

/* An id needs an even place. At an odd one, it changes places with the byte before it. */
static void put_id(u8 id)
{
	if (etr.size % 2) {
		u8 before = etr.bytes[etr.size - 1] | !!(*frame_flags() & flag_here());

		etr.bytes[etr.size - 1] = id << 1 | 1;
		put(before, true);
	} else {
		put(id << 1 | 1, false);
	}
	etr.id = id;
}

static void put_data(u8 id, u8 byte)
{
	if (id != etr.id || etr.size % ID_REPEATED_EVERY == 0)
		put_id(id);
	if (etr.size % 2)
		put(byte, false);
	else
		put(byte & ~1, byte & 1);
}

/* What does not fit costs the oldest frames, and a barrier marks the place. */
static unsigned long copy_frames(struct sink_path *path)
{
	static const u32 barrier[] = {S32_MAX, S32_MAX, S32_MAX, S32_MAX};
	bool overwrite = path->buffer->overwrite;
	unsigned long room = overwrite ? path->buffer->size : path->handle.size, size;

	/* A sink that stops adds frames of nobody's bytes. */
	for (int i = 0; etr.size && (i < FRAME_BYTES || etr.size % FRAME_BYTES); i++)
		put_data(0, 0);
	size = min_t(unsigned long, etr.size, round_down(room, FRAME_BYTES));
	if (size < etr.size && size)
		memcpy(etr.bytes + etr.size - size, barrier, sizeof(barrier));
	if (size < etr.size && !overwrite)
		perf_aux_output_flag(&path->handle, PERF_AUX_FLAG_TRUNCATED);
	aux_pages_write(path->buffer, path->handle.head, etr.bytes + etr.size - size, size);
	return size;
}

bool sink_open(struct sink_path *path, struct perf_event *event)
{
	path->buffer = perf_aux_output_begin(&path->handle, event);
	path->raw = (u32)event->attr.config2 == SINK_TRBE;
	path->written = 0;
	if (!path->buffer || path->raw)
		return path->buffer;
	raw_spin_lock(&etr.lock);
	if (!etr.users++) {
		etr.size = 0;
		etr.id = NO_ID;
	}
	raw_spin_unlock(&etr.lock);
	return true;
}

void sink_close(struct sink_path *path)
{
	if (!path->buffer)
		return;
	if (path->raw) {
		perf_aux_output_flag(&path->handle, PERF_AUX_FLAG_CORESIGHT_FORMAT_RAW);
	} else {
		raw_spin_lock(&etr.lock);
		path->written = --etr.users ? 0 : copy_frames(path);
		raw_spin_unlock(&etr.lock);
	}
	if (path->buffer->overwrite)
		path->handle.head += path->written;
	path->buffer = NULL;
	perf_aux_output_end(&path->handle, path->written);
}

bool sink_has_room(struct sink_path *path, size_t size)
{
	if (!path->buffer)
		return false;
	if (!path->raw)
		return READ_ONCE(etr.size) < ETR_SIZE / 2;
	if (path->buffer->overwrite || path->written + size <= path->handle.size)
		return true;
	perf_aux_output_flag(&path->handle, PERF_AUX_FLAG_TRUNCATED);
	sink_close(path);
	return false;
}

void sink_write(struct sink_path *path, const u8 *bytes, size_t size)
{
	if (path->raw) {
		aux_pages_write(path->buffer, path->handle.head + path->written, bytes, size);
		path->written += size;
		return;
	}
	raw_spin_lock(&etr.lock);
	while (size--)
		put_data(path->trace_id, *bytes++);
	raw_spin_unlock(&etr.lock);
}
