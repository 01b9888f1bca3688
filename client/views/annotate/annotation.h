/* Functions' source lines and instructions, with how often each was sampled or ran. */
#pragma once

#include "client/profile/profile.h"

struct annotation_options {
	struct strings names;
	const char *label; /* a function is listed once for each of its values; may be NULL */
	size_t limit;	   /* of listings */
	bool json;
};

/* How listings are weighed. `chosen`: the user has named the profile's measure. */
struct scale annotation_scale(const struct profile *profile, bool chosen);

/*
 * Prints each function that has one of the names, or else that one was inlined into, the heaviest
 * first. The profile is of FRAMES_ADDRESSES, and only its leaves count.
 */
struct error *annotation_print(const struct scale *scale, const struct annotation_options *options)
	MUST_USE;
/* The same as an object, as --json prints it. */
struct error *annotation_json(const struct scale *scale, const struct annotation_options *options,
			      struct json_object **ret) MUST_USE;
