/* --where, --focus and --ignore. Each pattern is tried once on each value and on each function. */
#pragma once

#include "client/profile/labels.h"

/* As they were typed. All zeros keeps everything. */
struct filter_options {
	struct strings where;	      /* KEY=GLOB or KEY!=GLOB */
	struct strings focus, ignore; /* regular expressions */
};

void filter_options_clear(struct filter_options *options);

struct filter;

/* A bad pattern is an ERROR_USAGE. The options outlive the filter. */
struct error *filter_new(const struct filter_options *options, struct filter **ret) MUST_USE;
void filter_free(struct filter *filter);
DEFINE_CLEANUP(struct filter, filter_free)

/* Before it is used: finds its labels. `traced`: a frame stands for all of its function. */
struct error *filter_bind(struct filter *filter, struct recording *recording, bool traced) MUST_USE;

bool filter_is_empty(const struct filter *filter);
/* Whether it looks at frames, at callers, and at a leaf's line. */
bool filter_needs_frames(const struct filter *filter);
bool filter_needs_callers(const struct filter *filter);
bool filter_needs_lines(const struct filter *filter);

/* Appends the labels that it looks at, and returns a hash of what it asks of them. */
uint64_t filter_list_labels(const struct filter *filter, struct label_keys *out);

bool filter_takes_labels(struct filter *filter, const struct label_subject *subject);
/* What a frame does to its stack's chances. A stack's marks are those of its frames, or-ed. */
uint8_t filter_mark_frame(struct filter *filter, const struct location *location);
bool filter_takes_stack(struct filter *filter, uint8_t marks, const struct location *leaf);
/* All of that, for a sample_filter whose context is the filter. */
bool filter_takes_sample(void *context, const struct recorded_sample *sample);

/* For sums that were made elsewhere, whose labels are only texts. It takes filter_bind's place. */
void filter_bind_frames(struct filter *filter, struct symbols *symbols, bool inlined);

/* What --where says about one label. It is borrowed. */
struct label_condition {
	const char *name;
	const struct strings *wanted, *unwanted; /* globs */
};

/* *at starts as 0. False after the last. */
bool filter_next_label(const struct filter *filter, size_t *at, struct label_condition *ret);
/* NULL is the unknown value. */
bool filter_takes_value(struct filter *filter, const char *name, const char *value);

/* Adds a sentence for each option that matched nothing, with what there was instead. */
void filter_explain(const struct filter *filter, struct strings *out);
