#include "daemon/session/operation.h"

struct operation *operation_new(enum operation_kind kind, enum operation_origin origin,
				operation_done *done, void *context)
{
	struct operation *operation = NEW(struct operation);

	*operation = (struct operation){
		.kind = kind,
		.origin = origin,
		.done = done,
		.context = context,
		.end_reason = END_REQUEST,
		.pause_reason = PAUSE_REQUEST,
		.file_reason = FILE_REASON_REQUEST,
	};
	session_options_init(&operation->options);
	return operation;
}

void operation_destroy(struct operation *operation)
{
	session_options_clear(&operation->options);
	free(operation->pause_message);
	free(operation->note);
	VECTOR_CLEAR(&operation->outcome.files);
	error_free(operation->outcome.error);
	if (operation->outcome.file)
		file_info_clear(operation->outcome.file);
	free(operation->outcome.file);
	free(operation);
}

void operation_set_options(struct operation *operation, const struct session_options *options)
{
	session_options_clear(&operation->options);
	session_options_copy(&operation->options, options);
}

struct error *error_shutting_down(void)
{
	return error_new(ERROR_BUSY, "The daemon is shutting down.");
}
