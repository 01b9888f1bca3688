/* What samples can be grouped and filtered by, beside their stacks. A label is one row of a table.
 */
#pragma once

#include "client/profile/label_key.h"

/* Appends those that the recording has. Without a recording, those that any has. */
void labels_list(struct recording *recording, struct label_keys *out);
/* Appends their names, and those of its events' fields. */
void labels_add_names(struct recording *recording, struct strings *out);
/* An unknown name is an ERROR_USAGE that lists the labels, after the keys of code. */
struct error *label_find(struct recording *recording, const char *name, struct label_key *ret)
	MUST_USE;
/* Refuses, in the same way, what could be no recording's label. */
struct error *label_check_name(const char *name) MUST_USE;

/* NULL when it is unknown. A number is written into `digits`. */
const char *label_value_text(struct label_value value, struct short_text *digits);

/* The keys that group frames rather than samples. As a filter, each speaks of a stack's leaf. */
enum code_key { BY_SYMBOL, BY_MODULE, BY_LINE, CODE_KEYS };

/* False when it is none of them. */
bool code_key_find(const char *name, enum code_key *ret);
const char *code_key_name(enum code_key key);
