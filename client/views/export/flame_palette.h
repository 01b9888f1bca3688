/* The colours of a flame graph. All are light enough for dark text. */
#pragma once

#include "client/profile/change.h"

struct colour_text {
	char text[32];
};

/* The hue tells the kind of code. The shade follows the name, so it is the same in every graph. */
struct colour_text flame_colour(const struct row *row, bool inlined);
struct colour_text flame_kind_colour(enum row_kind kind);
/* NULL for a kind that the legend leaves out. */
const char *flame_kind_name(enum row_kind kind);
/* For a measure with waits, the hue tells the state instead. `row` is NULL for the legend. */
struct colour_text flame_state_colour(enum wait_state state, const struct row *row);
/* Red where the rate grew, blue where it shrank, and grey within the noise. */
struct colour_text flame_change_colour(const struct change *change);
