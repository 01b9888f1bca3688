/*
 * From a file's buffers to its streams. A buffer holds fragments, each of which is either one
 * CPU's bytes as they are, or frames with those of any CPUs that share a sink.
 */
#pragma once

#include "client/trace/trace_file.h"

struct error *coresight_find_streams(struct trace_file *file) MUST_USE;
