/*
 * How a frame of Python, Java or JavaScript is written in a call chain: as an address that no
 * process can have, in a made-up mapping of a name table. The address tells the function and the
 * line, and the table, which is in the binary store, tells the function's name and file.
 *
 * Such frames are only ever added to a chain, on the callee's side of the native frame that ran
 * them. Without them, the chain is the native one.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum language {
	LANGUAGE_PYTHON,
	LANGUAGE_JAVA,
	LANGUAGE_JAVASCRIPT,
	LANGUAGE_COUNT,
};

/* The name of a function that ran, but could not be read or checked. */
#define LANGUAGE_UNKNOWN_FUNCTION "[unknown]"

#define LANGUAGE_ADDRESS_BASE 0x7e00000000000000ULL
#define LANGUAGE_SPAN (1ULL << 48)
#define LANGUAGE_LINES (1U << 18) /* a later line is given as 0 */
#define LANGUAGE_FUNCTION_SPAN (8ULL * LANGUAGE_LINES)
#define NAME_TABLE_FUNCTIONS 1024
#define NAME_TABLE_SPAN (NAME_TABLE_FUNCTIONS * LANGUAGE_FUNCTION_SPAN)

/* What an address says. */
struct language_place {
	enum language language;
	uint32_t function; /* counted over all of the language's tables */
	uint32_t line;
	bool inlined;  /* into the next frame */
	bool compiled; /* the next native frame in generated code is this same call */
};

/* "[python]": the path of a name table's mapping, and the module of its frames. */
static inline const char *language_module(enum language language)
{
	static const char *const modules[LANGUAGE_COUNT] = {"[python]", "[java]", "[js]"};

	return modules[language];
}

static inline bool is_language_address(uint64_t address)
{
	return address - LANGUAGE_ADDRESS_BASE < LANGUAGE_COUNT * LANGUAGE_SPAN;
}

/* It is odd, so it says the same to a reader who takes it for a return address and subtracts 1. */
static inline uint64_t language_address(const struct language_place *place)
{
	uint64_t line = place->line < LANGUAGE_LINES ? place->line : 0;

	return LANGUAGE_ADDRESS_BASE + place->language * LANGUAGE_SPAN +
	       place->function * LANGUAGE_FUNCTION_SPAN + line * 8 + (place->compiled ? 4 : 0) +
	       (place->inlined ? 2 : 0) + 1;
}

static inline struct language_place language_place_at(uint64_t address)
{
	return (struct language_place){
		.language = (enum language)((address - LANGUAGE_ADDRESS_BASE) / LANGUAGE_SPAN),
		.function = (uint32_t)(address % LANGUAGE_SPAN / LANGUAGE_FUNCTION_SPAN),
		.line = (uint32_t)(address % LANGUAGE_FUNCTION_SPAN / 8),
		.inlined = address & 2,
		.compiled = address & 4,
	};
}
