/* What a user has chosen to read: sources, opened as one recording, behind the filters. */
#pragma once

#include "client/link/link.h"
#include "client/profile/filter.h"
#include "client/sources/fleet_address.h"
#include "client/trace/flow.h"

struct profile;
struct profile_needs;
struct selection_options;

/* The fleet has sums and no files, so it answers a query whole. All zeros refuses `fleet:`. */
struct fleet_source {
	struct fleet_address address;
	struct error *(*query)(const struct selection_options *options,
			       const struct profile_needs *needs, struct code_tables *code,
			       struct profile **ret);
};

/* All zeros, with some sources, chooses all that they hold. */
struct selection_options {
	struct strings sources;		   /* words of a command line */
	const struct link_address *daemon; /* borrowed; asked about words that may name sessions */
	struct link *link;		   /* borrowed; an open one to that daemon, or NULL */
	const struct source_files *files; /* borrowed; to read in the place of the words, or NULL */
	bool every_file; /* as in a source_request: for ranges across a step of the clock */
	struct reading_options reading;
	struct filter_options filters;
	struct fleet_source fleet;
};

void selection_options_clear(struct selection_options *options);

/* All zeros is empty. It must stay where it is while it is open. */
struct selection {
	struct recording *recording; /* recording_next gives only the samples that pass */
	struct filter *filter;
	struct flow *flow; /* NULL until selection_open_flow */
	bool finished;
};

/* The options and the tables outlive it. Clear it also on failure. */
struct error *selection_open(const struct selection_options *options, struct code_tables *code,
			     struct selection *ret) MUST_USE;
/*
 * For reading its trace instead of its samples. The flow heeds the filters on labels; with
 * `heeds_frames`, the caller sees to those on frames, which are otherwise refused.
 */
struct error *selection_open_flow(struct selection *selection, bool heeds_frames) MUST_USE;
/* When all has been read: completes the recording's summary, and gives it. */
struct recording_summary *selection_finish(struct selection *selection);
void selection_clear(struct selection *selection);
