/* One copy of a function, line by line and instruction by instruction, with weights. */
#pragma once

#include "client/profile/measures.h"
#include "client/symbols/disassembler.h"
#include "client/symbols/symbols.h"
#include "common/base/json.h"

struct counted_location {
	const struct location *location;
	struct weight weight;
};

struct listed_instruction {
	const struct location *location;
	const uint8_t *bytes; /* NULL when the code is missing, or not for x86 */
	struct instruction_text text;
	const struct location *target; /* of a direct call or jump, if it has a name */
	struct source_frame source;    /* the innermost */
	struct weight weight;
};

struct listed_line {
	const char *file;
	uint32_t line;
	char *text; /* NULL when the source is missing */
	struct weight weight;
};

struct listing {
	const struct location *entry;
	struct weight weight;
	VECTOR(struct listed_line) lines; /* by file and number, with short gaps filled */
	VECTOR(struct listed_instruction) instructions;
};

/*
 * `counted` are of one copy of one function, sorted by address. What was inlined counts for the
 * line of its call, except for `focus`, which may be NULL: that function's own lines are shown.
 */
void listing_build(struct symbols *symbols, const struct counted_location *counted, size_t count,
		   const char *focus, struct listing *ret);
void listing_clear(struct listing *listing);

/* What the weights of listings are. */
struct listing_scale {
	const struct measure *measure, *count;
	amount_t whole; /* of all functions together */
};

/* Prints to stdout. `group` follows the function's name, and may be NULL. */
void listing_print(const struct listing *listing, const struct listing_scale *scale,
		   const char *group);
struct json_object *listing_json(const struct listing *listing);
