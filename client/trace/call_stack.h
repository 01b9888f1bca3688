/*
 * Each thread's call stack, rebuilt from its steps. A trace has no stack pointer, so frames are
 * recognized by their return addresses, and failing that by their functions.
 */
#pragma once

#include "client/trace/merge.h"

enum frame_entry {
	ENTRY_CALL,
	ENTRY_TAIL_CALL,
	ENTRY_SYSTEM_CALL,
	ENTRY_INTERRUPT,
	ENTRY_SIGNAL,
	/* The trace shows no call for these. */
	ENTRY_FOUND,
	ENTRY_CALLER, /* revealed by a return: all that the stack has seen ran inside it */
};

struct frame {
	const struct block *block; /* where it was entered */
	uint64_t owner;		   /* the block's */
	uint64_t return_address;   /* 0 when unknown */
	uint64_t start;		   /* time */
	uint64_t selected_before;  /* the stack's `selected` at the start */
	uint32_t node;		   /* for the observer */
	uint8_t entry;		   /* enum frame_entry */
	bool kernel;
	bool far; /* it stands where a system call or an interrupt entered */
};

struct call_stack {
	struct traced_task task;     /* without `process` */
	VECTOR(struct frame) frames; /* outermost first */
	uint64_t start, time;	     /* when it was last empty, and of its last step */
	uint64_t selected;	     /* grows whenever the filters select some of its activity */
	uint64_t first_selected, last_selected; /* times */
	void *data;				/* for the observer */

	uint64_t resume;   /* the address at which the thread should go on */
	uint64_t snapshot; /* of its last run */
	size_t gaps;	   /* likewise */
	bool outside;	   /* it has branched out of the address filter */
	bool lost;	   /* some of its steps are missing */
};

/* Each may be NULL. The frame in question is on top of the stack. */
struct call_observer {
	void (*enter)(void *context, struct call_stack *stack, const struct step *step);
	/* `step` is NULL when the trace loses sight of the frame, or ends. */
	void (*leave)(void *context, struct call_stack *stack, const struct step *step);
	/* Only what the filters select. */
	void (*spend)(void *context, struct call_stack *stack, const struct step *step,
		      uint32_t instructions, uint64_t ns);
	/* STEP_PTWRITE, STEP_POWER and STEP_ERROR. The stack may be empty. */
	void (*note)(void *context, struct call_stack *stack, const struct step *step);
	/* The stack is empty, and whatever comes next has no known tie to what came before. */
	void (*emptied)(void *context, struct call_stack *stack);
	void *context;
};

struct call_stacks {
	struct call_observer observer;
	const struct run *run; /* that is being followed, or NULL */
	struct flat_map by_thread;
	VECTOR(struct call_stack *) all; /* in order of first appearance */
};

/* For flow_read, with the call_stacks as its context. */
void call_stacks_follow(void *context, const struct run *run);
/* Leaves every frame, and frees the stacks. */
void call_stacks_finish(struct call_stacks *stacks);

static inline bool frame_was_called(const struct frame *frame)
{
	return frame->entry < ENTRY_FOUND;
}
