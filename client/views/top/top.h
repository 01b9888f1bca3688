/* top on a screen: what the keys do, and when to ask for a new profile. */
#pragma once

#include "client/profile/query.h"

/* What top shows profiles of. */
struct top_source {
	void *context;
	const char *title;
	/* Whether the program has been asked to end. */
	bool (*is_interrupted)(void *context);
	/* If it is time, moves on to the latest seconds and returns true. */
	bool (*advance)(void *context);
	/* Such as "the last 10s". The caller frees it. */
	char *(*describe)(void *context);
	/*
	 * The profile of the present seconds, or NULL if there are none yet. No earlier profile may
	 * be left.
	 */
	struct error *(*query)(void *context, const struct strings *where,
			       const struct profile_needs *needs, struct profile **ret);
};

/* What it starts with. */
struct top_options {
	const char *grouping;
	const char *measure; /* NULL for the default */
	struct strings where;
	size_t limit; /* of rows */
};

/* Runs until the user quits. */
struct error *top_run(const struct top_source *source, const struct top_options *options) MUST_USE;
