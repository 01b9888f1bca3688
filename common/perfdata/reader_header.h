/* The parts of a perf.data file that are found by offset: its header, attrs and features. */
#pragma once

#include "common/perfdata/reader_info.h"
#include "common/perfdata/reader_input.h"

/*
 * Fills `info`, and tells where the records are. *records_end is UINT64_MAX when they run to the
 * end of the input. Damaged features add to `warnings`. It may replace the input's descriptor.
 */
struct error *reader_header_read(struct reader_input *input, struct perfdata_info *info,
				 struct strings *warnings, uint64_t *records_start,
				 uint64_t *records_end) MUST_USE;
