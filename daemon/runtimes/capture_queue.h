/* Captures that wait for their samples, which come another way. All zeros is empty. */
#pragma once

#include "common/base/cursor.h"
#include "common/base/flat_map.h"
#include "daemon/runtimes/capture_format.h"

struct capture_queue {
	struct flat_map threads; /* by tid: a list, oldest first */
	size_t bytes;
};

void capture_queue_clear(struct capture_queue *queue);

/* Does nothing once the queue is full. */
void capture_queue_add(struct capture_queue *queue, const struct capture_header *header,
		       struct cursor payload);
/* As frame_reader_find. */
struct cursor capture_queue_find(struct capture_queue *queue, const struct capture_header *sample);
void capture_queue_drop_before(struct capture_queue *queue, uint64_t time);
