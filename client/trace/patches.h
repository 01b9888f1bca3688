/* How the kernel changed its own code while a file was recorded: TEXT_POKE and KSYMBOL records. */
#pragma once

#include "client/trace/period.h"
#include "common/base/flat_map.h"
#include "common/perfdata/record.h"

#define CODE_WINDOW_SIZE 256

/* The bytes that start at an address. */
struct code_window {
	uint8_t bytes[CODE_WINDOW_SIZE];
	size_t size; /* that are known */
};

/* All zeros is empty. */
struct patches {
	struct flat_map pages;
};

void patches_clear(struct patches *patches);
/* Each record in time order; other types are ignored. False if it is malformed. */
bool patches_add(struct patches *patches, const struct perf_event_header *record, uint64_t time);
/*
 * Turns a window of saved code into what was there at `time`, whether the copy was made before
 * or after each change, and narrows `period`.
 */
void patches_apply(const struct patches *patches, uint64_t address, uint64_t time,
		   struct code_window *window, struct period *period);
