/* Tells a new file about the past of the tasks whose older trace it is going to hold. */
#pragma once

#include "daemon/sink/file_writer.h"

/* From its time on, this task runs in a lane, with this name and these mappings. */
struct moment {
	uint64_t time, order;
	int32_t pid, tid;
	uint64_t serial; /* of the process */
	char name[TASK_NAME_SIZE];
	struct address_space *space; /* a reference; NULL when no known task runs */
	/* The switch or start that began it. Its size is 0 when the task itself has changed. */
	union {
		struct perf_event_header record;
		uint64_t words[2 + sizeof(struct record_trailer) / sizeof(uint64_t)];
	};
};

/*
 * Writes the moments, oldest first, and then brings their tasks up to `now`, the time of the
 * file writer's table. The file must not know any task yet.
 */
void trace_replay(struct file_writer *file_writer, const struct moment *const *moments,
		  size_t count, uint64_t now);
