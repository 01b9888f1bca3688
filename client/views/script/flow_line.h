/* The lines of script --flow, as text or JSON. Batches of them are rendered on several threads. */
#pragma once

#include "client/trace/call_stack.h"

enum line_kind {
	LINE_INSTRUCTIONS, /* one for each of the step's */
	LINE_BRANCH,
	LINE_ENTER,
	LINE_LEAVE,
	LINE_LEAF, /* entered and left with nothing between; for text alone */
	LINE_NOTE, /* PTWRITE, a power event or an error */
};

/* Whose lines they are. */
struct line_label {
	const char *name;
	int32_t pid, tid, cpu;
};

struct flow_line {
	struct step step;
	const struct location *function; /* of the frame that is entered or left */
	uint64_t duration;
	uint32_t label; /* index */
	uint32_t depth;
	uint8_t kind;  /* enum line_kind */
	uint8_t entry; /* enum frame_entry */
};

struct line_batch {
	VECTOR(struct line_label) labels;
	VECTOR(struct flow_line) lines;
};

/* Keeps names and disassembly ready. One thread uses it at a time. */
struct line_renderer;

/* With `durations`, text has a column for them, and is indented by depth. */
struct line_renderer *line_renderer_new(bool json, bool durations);
void line_renderer_free(struct line_renderer *renderer);
void line_renderer_add(struct line_renderer *renderer, const struct line_batch *batch,
		       struct buffer *out);
