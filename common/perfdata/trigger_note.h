/* What a file remembers of the trigger that closed it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define TRIGGER_TEXT_SIZE 512

struct trigger_note {
	char text[TRIGGER_TEXT_SIZE]; /* the trigger as the user wrote it; "" for none */
	uint64_t time, wall;	      /* when it fired: as in records, and by the wall clock */
	int32_t pid, tid;	      /* -1 when no thread caused it */
	uint64_t call_start;	      /* slow: when the call began, as in records; else 0 */
	bool covers_call;	      /* slow: the file reaches back to call_start */
	uint64_t freeze_delay;	      /* from the trigger until the buffers were frozen */
	uint64_t suppressed;	      /* triggers that the gap held back since the previous one */
};
