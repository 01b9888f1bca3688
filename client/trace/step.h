/* What decoding gives: the steps that one CPU took, in order. */
#pragma once

#include "client/trace/block.h"
#include "client/trace/history.h"
#include "client/trace/power_event.h"

enum step_kind {
	/* Instructions ran, and the last of them did this. */
	STEP_ONWARD, /* it did not branch */
	STEP_CONDITIONAL,
	STEP_JUMP,
	STEP_INDIRECT_JUMP,
	STEP_CALL,
	STEP_RETURN,
	STEP_FAR_CALL,
	STEP_FAR_RETURN,
	/* Before the instruction at `address` could run. */
	STEP_INTERRUPT,
	STEP_ABORT, /* of a transaction */
	/* These have only a target. */
	STEP_BEGIN, /* tracing went on */
	STEP_SYNC,  /* it was on already, at a PSB or after an overflow */
	/* These have a value in place of a target. */
	STEP_TASK,
	STEP_PTWRITE,
	STEP_POWER,
	STEP_ERROR,
};

enum decode_error {
	DECODE_OVERFLOW,
	DECODE_LOST,
	DECODE_BLOCKED,
	DECODE_CLOCK_RESET,
	DECODE_MISSING_CODE,
	DECODE_INVALID_CODE,
	DECODE_32_BIT_ARM,
	DECODE_CORRUPT,
	DECODE_MISMATCH,
	DECODE_ENDLESS,
	DECODE_ERROR_COUNT
};

struct step {
	uint64_t time;		   /* at its end, as in records; 0 without timestamps */
	uint64_t address;	   /* of `block` */
	const struct block *block; /* the last one that ran; NULL when it is not known */
	union {
		uint64_t to;
		uint64_t value;			/* STEP_PTWRITE */
		struct power_event power;	/* STEP_POWER */
		enum decode_error error;	/* STEP_ERROR */
		const struct traced_task *task; /* STEP_TASK: whose steps follow */
	};
	const struct block *target; /* at `to`; NULL when the trace does not say where it went */
	uint32_t instructions;
	uint8_t kind;	/* enum step_kind */
	bool ends;	/* tracing went off here */
	bool tentative; /* STEP_TASK: a guess, for when the task before it is not known */
};

struct steps {
	struct step *items;
	size_t count, capacity;
};

/* How much the steps tell. */
enum step_detail {
	STEPS_BY_BLOCK,	   /* a step for each block, or for its first `instructions` */
	STEPS_BY_FUNCTION, /* blocks are added up until the flow leaves their function */
};

static inline bool step_ran_code(const struct step *step)
{
	return step->kind <= STEP_FAR_RETURN;
}

/* For a block whose branch is taken. */
static inline enum step_kind step_kind_of(const struct block *block)
{
	static const uint8_t kinds[BLOCK_INVALID + 1] = {
		[BLOCK_JUMP] = STEP_JUMP,
		[BLOCK_CALL] = STEP_CALL,
		[BLOCK_CONDITIONAL] = STEP_CONDITIONAL,
		[BLOCK_INDIRECT_JUMP] = STEP_INDIRECT_JUMP,
		[BLOCK_INDIRECT_CALL] = STEP_CALL,
		[BLOCK_RETURN] = STEP_RETURN,
		[BLOCK_FAR_CALL] = STEP_FAR_CALL,
		[BLOCK_FAR_RETURN] = STEP_FAR_RETURN,
		[BLOCK_FAR_JUMP] = STEP_INDIRECT_JUMP,
		[BLOCK_VM_ENTRY] = STEP_INDIRECT_JUMP,
	};

	return kinds[block->end];
}

/* How far into its block the instruction is that the step is about. */
static inline unsigned step_offset(const struct step *step)
{
	if (!step->block)
		return 0;
	return step_ran_code(step) ||
			       (step->kind == STEP_PTWRITE && step->block->end == BLOCK_PTWRITE)
		       ? block_last_offset(step->block)
		       : 0;
}

/* What views call a step that has a value. */
static inline const char *step_note_type(const struct step *step)
{
	return step->kind == STEP_ERROR ? "error" : step->kind == STEP_POWER ? "power" : "ptwrite";
}

/* "missing code": for counts and marks. */
const char *decode_error_name(enum decode_error error);
/* Appends a sentence on a STEP_ERROR's cause. It may hold a path from the traced program. */
void step_describe_error(const struct step *step, struct buffer *out);
