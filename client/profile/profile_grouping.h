/* Which samples a profile and a filter can't tell apart, so that they may be added up at once. */
#pragma once

#include "client/digest/grouping.h"
#include "client/profile/filter.h"
#include "client/profile/profile.h"

struct profile_grouping {
	struct grouping grouping; /* all but `add`; its context is this struct */
	struct filter *filter;
	struct label_keys labels; /* the filter's, and then the profile's */
	size_t filter_labels;
	size_t depth;
};

/* The profile has its labels. The result must stay where it is. */
void profile_grouping_init(struct profile_grouping *ret, const struct profile *profile,
			   struct filter *filter, const struct reading_options *options,
			   bool leaf_only);
void profile_grouping_clear(struct profile_grouping *grouping);
