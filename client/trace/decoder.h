/*
 * What is particular to one format of processor trace. Each has a folder, and decoders.h lists
 * them. Reading files, cutting them into pieces, finding code and keeping stacks is common to all.
 */
#pragma once

#include "client/trace/address_ranges.h"
#include "common/base/error.h"
#include "common/perfdata/reader_info.h"

struct decode_request;
struct perfdata_record;
struct piece;
struct site_cache;
struct steps;
struct trace_file;

/* How a file's trace was recorded. */
struct trace_setup {
	struct time_conversion conversion;
	bool timed; /* the trace has timestamps, and they convert to record times */
	bool snapshot, per_cpu;
	const char *obstacle; /* a term of the event that prevents decoding, or NULL */
	struct address_ranges ranges;
	void *own; /* what only its decoder understands; released with free */
};

/* The packets from which decoding can begin. */
struct sync_span {
	size_t start, end; /* offsets of the first byte, and past the last */
	bool complete;	   /* false: the bytes end within them */
};

/* Some bytes of one buffer, to be listed as packets. */
struct packet_scan {
	const uint8_t *bytes;
	size_t size;
	/* These two carry over to the bytes that follow. */
	bool in_sync;	       /* at the start of a packet */
	uint64_t last_address; /* which the next address builds on */

	struct buffer *detail; /* for the text of each packet; NULL when they are only counted */
	void (*take)(struct packet_scan *scan, size_t at, unsigned kind);
	void *context;
};

#define PACKET_KINDS_MAX 64
/* The kind that is counted, and never listed. */
#define PACKET_PADDING 0

struct trace_decoder {
	/* Whatever the file leaves out gets the hardware's default. */
	void (*read_setup)(const struct perfdata_info *info, struct trace_setup *out);
	/* False for an event that traces only values and power events. NULL if there is none. */
	bool (*has_branches)(const struct perf_event_attr *attr);

	/*
	 * These three are for a format whose buffers are not its streams, and NULL for others. The
	 * first frees what the setup's `own` points to, and the second sees each of the records.
	 */
	void (*clear_setup)(struct trace_setup *setup);
	void (*take_record)(struct trace_setup *setup, const struct perfdata_record *record);
	struct error *(*find_streams)(struct trace_file *file);

	/* The first that starts at `from` or later. Its first `sync_size` bytes identify it. */
	bool (*find_sync)(const void *bytes, size_t size, size_t from, struct sync_span *ret);
	size_t sync_size;

	/* No step of the piece is earlier. */
	uint64_t (*start_time)(const struct trace_file *file, const struct piece *piece);
	/* Appends the steps, which depend on the request alone. Damage becomes a STEP_ERROR. */
	void (*decode)(const struct decode_request *request, struct site_cache *cache,
		       struct steps *out);

	/* Gives the bytes used. A packet that is cut short is left for the bytes that follow. */
	size_t (*scan_packets)(struct packet_scan *scan);
	const char *const *packet_names; /* PACKET_KINDS_MAX of them, by kind; some are NULL */
};
