/* The printed form of a report: the overview, then its rows as a table or as JSON. */
#pragma once

#include "client/views/report/report.h"

struct report_sheet;

/* For a recording that has been read. `tree` gives each row a depth. */
struct report_sheet *report_sheet_begin(const struct recording *recording,
					const struct report_options *options, bool tree);
/* Prints what is left, and frees the sheet. */
void report_sheet_end(struct report_sheet *sheet);

/* False when the total is too small for the row to be shown. */
bool report_sheet_add(struct report_sheet *sheet, const struct report_row *row, uint64_t self,
		      uint64_t total, size_t depth);
