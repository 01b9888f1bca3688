/* What samples can be grouped and filtered by, beside their stacks. A label is one row of a table.
 */
#pragma once

#include "client/recording/recording.h"

/* What has the labels: a sample, or a run of a trace. An id that is unknown is -1. */
struct label_subject {
	const struct recording_file *file;
	const struct recorded_sample *sample; /* NULL for a trace */
	int32_t pid, tid, cpu;
	const char *comm; /* never empty */
};

/* A text, which lasts as long as the subject; without one, a number. Unknown if that is negative.
 */
struct label_value {
	const char *text;
	int64_t number;
};

struct label_key {
	const char *name;
	const char *title; /* of its column */
	const char
		*detail; /* another label, that helps to recognise a value of this one; or NULL */
	bool numeric;
	bool exported;	  /* it is among the labels of pprof's samples, and of script's */
	bool many_valued; /* a traced program chooses its values, so a profile keeps only some */
	struct label_value (*of)(const struct label_key *key, const struct label_subject *subject);
};

struct label_keys {
	struct label_key *items;
	size_t count, capacity;
};

static inline struct label_subject label_subject_of(const struct recorded_sample *sample)
{
	const struct record_origin *origin = &sample->data.origin;

	return (struct label_subject){sample->file, sample,	 origin->pid,
				      origin->tid,  origin->cpu, sample->comm};
}

/* Appends those that the recording has. Without a recording, those that any has. */
void labels_list(struct recording *recording, struct label_keys *out);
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
