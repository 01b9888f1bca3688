#include "client/views/export/flame_palette.h"

#include <math.h>
#include <stdio.h>

/* Degrees and percentages, as in CSS's hsl(). */
static const struct shade {
	const char *name;
	int hue, hue_spread, saturation, lightness;
} shades[ROW_KINDS] = {
	[ROW_PROGRAM] = {"program", 20, 14, 92, 67}, [ROW_LIBRARY] = {"libraries", 44, 6, 90, 63},
	[ROW_KERNEL] = {"kernel", 212, 16, 78, 73},  [ROW_JIT] = {"JIT", 148, 22, 52, 63},
	[ROW_LABEL] = {NULL, 220, 0, 20, 84},	     [ROW_UNKNOWN] = {"unknown", 280, 0, 16, 77},
	[ROW_TRUNCATED] = {NULL, 280, 0, 16, 77},    [ROW_LANGUAGE] = {"language", 108, 16, 52, 66},
};

static const struct shade state_shades[] = {
	[WAIT_UNKNOWN] = {NULL, 20, 8, 92, 67},
	[WAIT_SLEEPING] = {NULL, 212, 8, 70, 76},
	[WAIT_DISK] = {NULL, 285, 8, 62, 76},
	[WAIT_RUNNABLE] = {NULL, 125, 8, 50, 66},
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

static struct colour_text shade_row(const struct shade *shade, const struct row *row, bool inlined)
{
	uint64_t hash = 0;

	for (const char *at = row->shown; *at; at++)
		hash = hash_u64(hash + (unsigned char)*at);
	return hsl(shade->hue + vary(hash, shade->hue_spread),
		   row->named ? shade->saturation : shade->saturation * 3 / 4,
		   shade->lightness + vary(hash >> 20, shade->hue_spread ? 3 : 0) +
			   (row->named && !inlined ? 0 : 13));
}

struct colour_text flame_colour(const struct row *row, bool inlined)
{
	return shade_row(&shades[row->kind], row, inlined);
}

struct colour_text flame_state_colour(enum wait_state state, const struct row *row)
{
	const struct shade *shade = &state_shades[state];

	return row ? shade_row(shade, row, false)
		   : hsl(shade->hue, shade->saturation, shade->lightness);
}

struct colour_text flame_kind_colour(enum row_kind kind)
{
	return hsl(shades[kind].hue, shades[kind].saturation, shades[kind].lightness);
}

const char *flame_kind_name(enum row_kind kind)
{
	return shades[kind].name;
}

struct colour_text flame_change_colour(const struct change *change)
{
	double before = change->rate[BEFORE], after = change->rate[AFTER];

	if (change->noise)
		return hsl(0, 0, 86);

	double size = fabs(after - before) / MAX(before, after);

	return hsl(after > before ? 4 : 214, (int)MIN(88, 45 + 130 * size), (int)(86 - 20 * size));
}
