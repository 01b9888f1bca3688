/* The rows behind options.h, for the files that convert each spelling. */
#pragma once

#include "common/base/units.h"
#include "common/protocol/option_values.h"

#define OPTION_LIST_MAX 16384
#define OPTION_TEXT_MAX 16384 /* bytes */

enum option_type {
	OPTION_SWITCH,	 /* bool */
	OPTION_TRISTATE, /* enum tristate */
	OPTION_CHOICE,	 /* an enum */
	OPTION_NUMBER,	 /* uint64_t, as are the next two */
	OPTION_SIZE,
	OPTION_DURATION,
	OPTION_TEXT,
	OPTION_TEXTS,
	OPTION_IDS,
};

/* What 0 means for a number, a size or a duration. */
enum option_zero { ZERO_PLAIN, ZERO_OFF, ZERO_AUTOMATIC };

struct option_row {
	struct option_description description;
	size_t offset; /* in struct session_options */
	uint64_t initial, min, max;
	const char *const *choices; /* by value; ends with NULL */
	struct error *(*check_text)(const char *text);
	const char *list; /* for a text: the option that takes its values once it is repeated */
	enum option_type type;
	enum option_zero zero; /* a choice named "auto" is automatic too */
};

/* Ends with a row that has no name. */
extern const struct option_row option_rows[];

#define OPTION_ROW_EACH(row)                                                                       \
	for (const struct option_row *row = option_rows; (row)->description.name; (row)++)

/* The row's name with `_` for `-`. */
struct short_text option_json_key(const struct option_row *row);
/* JSON has one spelling; elsewhere, case and the kind of dash don't matter. */
struct error *option_row_find(const char *key, bool json, const struct option_row **ret) MUST_USE;

#define OPTION_FIELD(type, options, row) ((type *)((char *)(options) + (row)->offset))

void option_reset(struct session_options *options, const struct option_row *row);
void option_mark_given(struct session_options *options, const struct option_row *row);
bool option_is_given(const struct session_options *options, const struct option_row *row);
bool option_equal(const struct option_row *row, const struct session_options *a,
		  const struct session_options *b);
/* A number, size or duration in a form that parses back to the same value. */
struct short_text option_quantity_text(const struct option_row *row, uint64_t value);

/* These check the value, then store it or add it to the list. */
struct error *option_store_number(struct session_options *options, const struct option_row *row,
				  uint64_t value) MUST_USE;
struct error *option_store_text(struct session_options *options, const struct option_row *row,
				const char *text) MUST_USE;
struct error *option_store_choice(struct session_options *options, const struct option_row *row,
				  const char *text) MUST_USE;
