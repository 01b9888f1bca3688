/* What a label is: a name, and a function from a sample to a value. labels.h lists them. */
#pragma once

#include "client/recording/recording.h"
#include "common/base/units.h"

/* What has the labels: a sample, or a run of a trace. An id that is unknown is -1. */
struct label_subject {
	const struct recording_file *file;
	const struct recorded_sample *sample; /* NULL for a trace */
	int32_t pid, tid, cpu;
	const char *comm; /* never empty */
};

/*
 * A text, which lasts as long as the subject; without one, a number. That is unknown if it is
 * negative and has no format.
 */
struct label_value {
	const char *text;
	int64_t number;
	void (*format)(uint64_t number, struct short_text *out); /* NULL for decimal */
};

struct label_key {
	const char *name;
	const char *title; /* of its column */
	const char
		*detail; /* another label, that helps to recognise a value of this one; or NULL */
	bool numeric;
	bool exported;	  /* it is among the labels of pprof's samples, and of script's */
	bool many_valued; /* a traced program chooses its values, so a profile keeps only some */
	bool reads_cpu;	  /* without this, samples that are added up have no CPU */
	bool in_totals;	  /* it follows from a file's notes and totals; see perfdata/totals.h */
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

static inline struct label_value label_text_value(const char *text)
{
	return (struct label_value){.text = text, .number = -1};
}

/* Declares a label's function. Most have no use for their key. */
#define LABEL(name)                                                                                \
	static struct label_value name(const struct label_key *key __attribute__((unused)),        \
				       const struct label_subject *subject)
