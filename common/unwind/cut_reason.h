/* Why a stack does not reach its root. */
#pragma once

enum cut_reason {
	CUT_NONE,
	CUT_STACK_SIZE,	   /* the next frame lies past the bytes that were asked for */
	CUT_MISSING_PAGE,  /* the kernel's copy stopped early */
	CUT_RED_ZONE,	   /* the way to the caller is kept below the stack pointer */
	CUT_OTHER_STACK,   /* the caller is on another stack */
	CUT_DEPTH,	   /* too many frames */
	CUT_NO_FRAME_INFO, /* nothing describes the code, and no caller passed the checks */
	CUT_NO_BINARY,	   /* the file could not be had or understood */
	CUT_BAD_ADDRESS,   /* the frame information led to something that is not a caller */
	CUT_NO_USER_STATE, /* the sample has no registers or no stack */
	CUT_REASON_COUNT,
};

/* As status gives it. */
const char *cut_reason_name(enum cut_reason reason);
