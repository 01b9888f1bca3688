/* Finds things in perf's pack of tracefs files, the TRACING_DATA feature. */
#pragma once

#include "common/base/buffer.h"
#include "common/base/cursor.h"

/* Everything points into the pack. */
struct tracepoint_format {
	const char *system;
	struct cursor text;    /* the event's "format" file */
	struct cursor strings; /* "printk_formats": the constant strings that fields may point at */
	int long_size;
};

/* False when the pack has no format with this id before its end, or before any damage. */
bool tracing_data_find(const struct buffer *pack, uint64_t id, struct tracepoint_format *ret);
/* "system:name", for the caller to free. NULL when the format does not begin with a name. */
char *tracepoint_format_name(const struct tracepoint_format *format);
/* Adds the names of its fields that `out` lacks, but for those that every tracepoint has. */
void tracepoint_format_list_fields(const struct tracepoint_format *format, struct strings *out);
