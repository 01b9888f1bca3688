/* A file's header and its records as JSON objects, which dump prints in either form. */
#pragma once

#include "client/recording/file.h"

/* The caller owns the results. */
struct json_object *dump_describe_file(const struct recording_file *file);
struct json_object *dump_describe_event(const struct perfdata_event *event);
struct json_object *dump_describe_aux_chunk(const struct perfdata_aux_chunk *chunk);
/* For any record but AUXTRACE. */
struct json_object *dump_describe_record(const struct perfdata_record *record);

struct record_type_name {
	char text[24];
};

/* perf's name, or "UNKNOWN_" and the number. */
struct record_type_name dump_name_type(uint32_t type);
