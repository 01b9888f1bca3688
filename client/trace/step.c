#include "client/trace/step.h"

static const struct {
	const char *name, *explanation;
} errors[DECODE_ERROR_COUNT] = {
	[DECODE_OVERFLOW] = {"overflow", "the CPU made packets faster than it could write them"},
	[DECODE_LOST] = {"lost data", "part of the trace was not saved"},
	[DECODE_BLOCKED] = {"blocked", "the CPU could not trace while a virtual machine existed"},
	[DECODE_CLOCK_RESET] = {"clock reset",
				"the trace's clock went back, so later times are wrong"},
	[DECODE_MISSING_CODE] = {"missing code", "the bytes that ran here are not available"},
	[DECODE_INVALID_CODE] = {"invalid code", "the bytes here are no instruction"},
	[DECODE_32_BIT_ARM] = {"32-bit code", "only Arm's 64-bit instructions are followed"},
	[DECODE_CORRUPT] = {"corrupt packet", "the trace holds bytes that are no known packet"},
	[DECODE_MISMATCH] = {"mismatch", "the trace does not fit the code here"},
	[DECODE_ENDLESS] = {"endless loop", "the code here can't reach the trace's next packet"},
};

const char *decode_error_name(enum decode_error error)
{
	return errors[error].name;
}

void step_describe_error(const struct step *step, struct buffer *out)
{
	const struct code_object *object =
		step->block ? step->block->location->function->object : NULL;

	buffer_printf(out, "%s: %s", errors[step->error].name, errors[step->error].explanation);
	if (step->error == DECODE_MISSING_CODE && object && strcmp(object->path, object->name) != 0)
		buffer_printf(out, " (%s)", object->path);
}
