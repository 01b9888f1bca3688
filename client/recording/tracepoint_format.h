/*
 * Hands a tracepoint's format to libtraceevent, which trusts formats and can crash or spin on a
 * damaged one. So each is tried in a child process first.
 */
#pragma once

#include "client/recording/tracing_data.h"

#include <event-parse.h>

/* A sample's bytes, and the zeros after them, that any field's offset and length stay within. */
#define TRACEPOINT_BYTES_MAX (2 * (UINT16_MAX + 1))

struct parsed_format {
	struct tep_handle *handle;
	struct tep_event *event; /* NULL for a format of no use */
	bool printable;		 /* its "print fmt" can be run on any sample that fits the fields */
};

struct parsed_format tracepoint_format_parse(const struct tracepoint_format *format);
/* Appends the fields as the format prints them. `bytes` has room for TRACEPOINT_BYTES_MAX. */
void tracepoint_format_print(const struct parsed_format *format, uint8_t *bytes, size_t size,
			     struct trace_seq *out);
