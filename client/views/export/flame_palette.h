/* The colours of a flame graph. All are light enough for dark text. */
#pragma once

#include "client/views/export/stack_tree.h"

struct colour_text {
	char text[32];
};

/* The hue tells the kind of code. The shade follows the name, so it is the same in every graph. */
struct colour_text flame_colour(const struct stack_label *label, bool inlined);
struct colour_text flame_kind_colour(enum label_kind kind);
/* NULL for a kind that the legend leaves out. */
const char *flame_kind_name(enum label_kind kind);
/* Red where the share grew, blue where it shrank. */
struct colour_text flame_change_colour(double before, double after);
