/* The named values that follow a probe, in the kernel's syntax: NAME=FETCH[:TYPE]. */
#pragma once

#include "common/base/error.h"

#define PROBE_VALUES_MAX 32
#define PROBE_ARGUMENTS_MAX 12 /* as many as a USDT probe can have */

/* In `text=+0(+8(%di)):string`, the source is `%di`, and the loads are `+0(+8(`. */
struct probe_value {
	char *name;
	char *loads; /* "" when the source is the value itself */
	size_t load_count;
	char *source;	   /* NULL when it is an argument */
	unsigned argument; /* counts from 1 */
	char *type;	   /* NULL when none was given */
};

struct probe_values {
	struct probe_value *items;
	size_t count, capacity;
};

/* Where the values start in a probe's text, after a blank; or the text's end. */
const char *probe_values_start(const char *text);
struct error *probe_values_parse(const char *text, struct probe_values *out) MUST_USE;
void probe_values_clear(struct probe_values *values);

bool probe_value_is_text(const struct probe_value *value);

/* The kernel's name of the x86 register that `name` is the whole or the low end of, or NULL. */
const char *x86_register_of(const char *name);
