/* A record as the reader gives it. */
#pragma once

#include "common/perfdata/reader_info.h"

/* Valid until the next record is asked for. */
struct perfdata_record {
	const struct perf_event_header *header; /* 8-byte aligned, with all of its `size` bytes */
	const struct perfdata_event *event;	/* NULL for a recorder's own record */
	uint64_t time;				/* 0 when it has none */
	uint64_t offset; /* in the file; inside compression, that of the compressed record */
};
