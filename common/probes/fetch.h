/* A probe's values and arguments, as the words of its definition in tracefs. */
#pragma once

#include "common/probes/site.h"

struct fetch_request {
	const struct probe_values *values;
	const struct probe_sites *sites; /* NULL for the kernel, which knows its own arguments */
	bool with_arguments;		 /* also every argument that no value is named after */
};

/*
 * Appends a text for each site, or one for the kernel; all of them have the same fields. An
 * argument that can't be had is left out with a warning, unless a value asks for it.
 */
struct error *fetch_compose(const struct fetch_request *request, struct strings *out,
			    struct strings *warnings) MUST_USE;
