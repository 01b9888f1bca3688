/* The fields of /proc/PID/stat that the daemon uses; see proc(5). */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define TASK_EXITING 0x4	      /* the kernel's PF_EXITING */
#define TASK_FORKED_WITHOUT_EXEC 0x40 /* PF_FORKNOEXEC */

struct task_stat {
	char state; /* 'R', 'S', 'D', 'Z', ... */
	int32_t parent;
	uint64_t flags;
	uint64_t start_ticks; /* from the boot */
	uint64_t stack_start; /* 0 for a reader who may not know */
	int32_t cpu;	      /* the last that it ran on */
};

/* False, with *ret all zeros, for NULL and for text that is cut short. */
bool task_stat_parse(const char *text, struct task_stat *ret);
