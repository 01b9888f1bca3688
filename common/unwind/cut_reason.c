#include "common/unwind/cut_reason.h"

const char *cut_reason_name(enum cut_reason reason)
{
	static const char *const names[CUT_REASON_COUNT] = {
		[CUT_NONE] = "none",
		[CUT_STACK_SIZE] = "stack_size",
		[CUT_MISSING_PAGE] = "missing_page",
		[CUT_RED_ZONE] = "red_zone",
		[CUT_OTHER_STACK] = "other_stack",
		[CUT_DEPTH] = "depth",
		[CUT_NO_FRAME_INFO] = "no_frame_info",
		[CUT_NO_BINARY] = "no_binary",
		[CUT_BAD_ADDRESS] = "bad_address",
		[CUT_NO_USER_STATE] = "no_user_state",
	};

	return names[reason];
}
