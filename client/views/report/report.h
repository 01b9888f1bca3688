/* report: where a profile's weight is, as a table on stdout or as JSON. */
#pragma once

#include "client/profile/query.h"
#include "client/views/report/report_sheet.h"

/* Fills in what the profile must keep apart, but for its labels. */
void report_choose_needs(const struct report_options *options, struct profile_needs *needs);
struct error *report_print(const struct profile *profile, const struct report_options *options)
	MUST_USE;
