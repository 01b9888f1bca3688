/* Functions that were made at run time, as a jitdump or a perf-PID.map describes them. */
#pragma once

#include "client/symbols/code_history.h"
#include "client/symbols/jit_clock.h"
#include "client/symbols/names.h"
#include "common/base/buffer.h"

/* One function at one address. What it points to belongs to its file. */
struct jit_code {
	const char *name;
	uint64_t start, size;
	const uint8_t *bytes; /* may be NULL */
	struct cursor lines;  /* a jitdump's entries */
	uint64_t lines_start; /* the address that they give its first byte */
	const char *script;   /* from V8: the path in its name, or ""; else NULL */
	unsigned machine;
	uint64_t first_key; /* of its sites; 0 until it has any */
};

/* All zeros is empty. Fill `contents`, then parse it once. */
struct jit_file {
	struct buffer contents;
	struct strings texts;
	VECTOR(struct jit_code *) codes;
	struct code_history history; /* of struct jit_code */
	bool counter_stamps;	     /* they are the CPU's counter, not CLOCK_MONOTONIC */
	uint64_t first_stamp;	     /* of a jitdump's header */
};

void jit_file_clear(struct jit_file *file);
/* Keeps a copy of `code`, which is there from that time on, and returns it. */
struct jit_code *jit_file_add(struct jit_file *file, const struct jit_code *code, uint64_t stamp);
void jit_file_vacate(struct jit_file *file, uint64_t start, uint64_t size, uint64_t stamp);
/*
 * Turns the stamps into the times of records; until then they are taken as such. `mapped_at` is
 * when the process announced its jitdump, or 0.
 */
void jit_file_set_times(struct jit_file *file, const struct jit_clock *clock, uint64_t mapped_at);

/* These keep all that is sound, and return the offset of the first damage, or SIZE_MAX. */
size_t jitdump_parse(struct jit_file *file);
size_t perf_map_parse(struct jit_file *file);

/* The file and line of an address in the code, where the jitdump has them. */
struct source_place jitdump_find_line(const struct jit_code *code, uint64_t address);
