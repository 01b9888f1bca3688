/* The fields of tracepoint samples, decoded by libtraceevent from the formats in the file. */
#pragma once

#include "client/recording/sample.h"
#include "common/base/json.h"

struct tracepoint;
struct tracepoints;

/* For the samples of one recording. */
struct tracepoints *tracepoints_new(void);
void tracepoints_free(struct tracepoints *tracepoints);
DEFINE_CLEANUP(struct tracepoints, tracepoints_free)

/*
 * NULL unless the sample is a tracepoint's, with a usable format that
 * its bytes fit. The result stands for that sample's fields until the next call.
 */
struct tracepoint *tracepoints_decode(struct tracepoints *tracepoints,
				      const struct recorded_sample *sample);

/* As the kernel would print them. Raw text, valid until the next call. */
const char *tracepoint_text(struct tracepoint *tracepoint);
/* An object with a member for each field, which the caller owns. */
struct json_object *tracepoint_json(const struct tracepoint *tracepoint);
/* One field's, or NULL when there is no such field. Valid until the next call of either. */
const char *tracepoint_field_text(struct tracepoint *tracepoint, const char *field);
/* False when there is no such field, or it is no number. */
bool tracepoint_number(const struct tracepoint *tracepoint, const char *field, int64_t *ret);
/* The same for an array of that many. */
bool tracepoint_numbers(const struct tracepoint *tracepoint, const char *field, uint64_t *ret,
			size_t count);
