/* From sources and options to a profile. It prints nothing: its warnings are in the summary. */
#pragma once

#include "client/profile/profile.h"
#include "client/profile/selection.h"

/* What a view needs of a profile. All zeros is a total for each measure. */
struct profile_needs {
	const char *measure;   /* NULL for the default */
	struct strings labels; /* to keep apart, each with its detail; borrowed */
	bool exported_labels;  /* and pid, and each one that is `exported` */
	bool every_label;      /* and all others, each field too */
	enum frame_detail detail;
	bool leaf_only;
	uint64_t step; /* the length of a time bucket; 0 for a single one */
	size_t points; /* in place of that: a round one, that gives at most so many if the files
			  tell */
	/* A trace knows no caller's line, so it has whole stacks of functions, or each instruction.
	 */
	bool instructions;
	size_t trace_depth_max; /* deeper stacks of a trace are cut; 0 for no limit */
};

/* Any number of queries may run over the same tables, which outlive their profiles. */
struct error *query_run(const struct selection_options *options, const struct profile_needs *needs,
			struct code_tables *code, struct profile **ret) MUST_USE;

/* Its steps that the fleet's query takes too. */

/* Unless they are asked for, waits would add rows and samples to a view of something else. */
bool query_wants_waits(const struct reading_options *options, const struct profile_needs *needs);
/* `unread` has the meters that reading the other way would give: the samples', or the trace's. */
void query_name_unread_measures(struct profile *profile, struct profile *unread);
/* Once it has its meters, so that a mistake is told before anything is read. */
struct error *query_check_measure(const struct profile *profile, const char *name) MUST_USE;
/* After the last reading. */
void query_finish_profile(struct profile *profile, const struct profile_needs *needs);
