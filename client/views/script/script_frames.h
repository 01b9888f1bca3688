/* The stack of a sample as script prints it. Each location is formatted once, and then copied. */
#pragma once

#include "client/recording/recording.h"

struct text_span {
	size_t start, size; /* the size is 0 until it has been formatted */
};

enum frame_layout { FRAMES_AS_LINES, FRAMES_INLINE, FRAMES_AS_JSON, FRAME_LAYOUT_COUNT };

/* Set `symbols`, and leave the rest zero. */
struct script_frames {
	struct symbols *symbols;
	bool no_inline;
	struct buffer texts;
	VECTOR(struct text_span) spans[FRAME_LAYOUT_COUNT]; /* two for each location */
};

void script_frames_clear(struct script_frames *frames);

/* A line for each frame. */
void script_frames_add_lines(struct script_frames *frames, const struct stack *stack,
			     struct buffer *out);
/* The leaf, to end the line of a sample that has no call chain. */
void script_frames_add_leaf(struct script_frames *frames, const struct stack *stack,
			    struct buffer *out);
/* The items of a JSON array. */
void script_frames_add_json(struct script_frames *frames, const struct stack *stack,
			    struct buffer *out);
