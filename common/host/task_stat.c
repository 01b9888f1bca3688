#include "common/host/task_stat.h"

#include <stdlib.h>
#include <string.h>

/* Counted from 1, as proc(5) does. */
enum { STATE = 3, PARENT = 4, FLAGS = 9, START_TIME = 22, STACK_START = 28, PROCESSOR = 39 };

bool task_stat_parse(const char *text, struct task_stat *ret)
{
	/* The second field is the task's name, which may hold anything. */
	const char *at = text ? strrchr(text, ')') : NULL, *fields[PROCESSOR + 1];

	*ret = (struct task_stat){0};
	for (int field = STATE; field <= PROCESSOR; field++) {
		at = at ? strchr(at, ' ') : NULL;
		if (!at)
			return false;
		fields[field] = ++at;
	}
	*ret = (struct task_stat){
		.state = *fields[STATE],
		.parent = (int32_t)strtol(fields[PARENT], NULL, 10),
		.flags = strtoull(fields[FLAGS], NULL, 10),
		.start_ticks = strtoull(fields[START_TIME], NULL, 10),
		.stack_start = strtoull(fields[STACK_START], NULL, 10),
		.cpu = (int32_t)strtol(fields[PROCESSOR], NULL, 10),
	};
	return true;
}
