/* report, for samples. Each of these reads the recording, and then prints on stdout. */
#pragma once

#include "client/views/report/report_rows.h"

struct report_options {
	enum report_key key;
	double min_percent; /* of all samples, that a row's total must reach */
	bool json;
};

/* Self and total samples for each row, the most first. */
struct error *report_print_flat(struct recording *recording, const struct report_options *options)
	MUST_USE;
/* The same for each path of calls from a root. A key that is a task's is put above the roots. */
struct error *report_print_tree(struct recording *recording, const struct report_options *options)
	MUST_USE;
/* Calls, errors and times for each system call, from the raw_syscalls events. */
struct error *report_print_syscalls(struct recording *recording, bool json) MUST_USE;
