#include "client/views/export/flame_palette.h"

#include <math.h>
#include <stdio.h>

/* Degrees and percentages, as in CSS's hsl(). */
static const struct shade {
	const char *name;
	int hue, hue_spread, saturation, lightness;
} shades[LABEL_KINDS] = {
	[LABEL_PROGRAM] = {"program", 20, 14, 92, 67},
	[LABEL_LIBRARY] = {"libraries", 44, 6, 90, 63},
	[LABEL_KERNEL] = {"kernel", 212, 16, 78, 73},
	[LABEL_JIT] = {"JIT", 148, 22, 52, 63},
	[LABEL_THREAD] = {NULL, 220, 0, 20, 84},
	[LABEL_UNKNOWN] = {"unknown", 280, 0, 16, 77},
};

static struct colour_text hsl(int hue, int saturation, int lightness)
{
	struct colour_text colour;

	snprintf(colour.text, sizeof(colour.text), "hsl(%d,%d%%,%d%%)", hue, saturation, lightness);
	return colour;
}

/* From -spread to spread. */
static int vary(uint64_t hash, int spread)
{
	return (int)(hash % (uint64_t)(2 * spread + 1)) - spread;
}

struct colour_text flame_colour(const struct stack_label *label, bool inlined)
{
	const struct shade *shade = &shades[label->kind];
	uint64_t hash = 0;

	for (const char *at = label->name; *at; at++)
		hash = hash_u64(hash + (unsigned char)*at);
	return hsl(shade->hue + vary(hash, shade->hue_spread),
		   label->named ? shade->saturation : shade->saturation * 3 / 4,
		   shade->lightness + vary(hash >> 20, shade->hue_spread ? 3 : 0) +
			   (label->named && !inlined ? 0 : 13));
}

struct colour_text flame_kind_colour(enum label_kind kind)
{
	return hsl(shades[kind].hue, shades[kind].saturation, shades[kind].lightness);
}

const char *flame_kind_name(enum label_kind kind)
{
	return shades[kind].name;
}

struct colour_text flame_change_colour(double before, double after)
{
	double change = before == after ? 0 : fabs(after - before) / MAX(before, after);

	return hsl(after > before ? 4 : 214, (int)MIN(88, 12 + 260 * change),
		   (int)(89 - 23 * change));
}
