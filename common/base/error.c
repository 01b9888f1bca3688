#include "common/base/error.h"

#include <errno.h>

#define FORMAT_ARGUMENTS(format)                                                                   \
	({                                                                                         \
		va_list arguments;                                                                 \
		va_start(arguments, format);                                                       \
		char *formatted = xvasprintf(format, arguments);                                   \
		va_end(arguments);                                                                 \
		formatted;                                                                         \
	})

struct error *error_new(enum error_kind kind, const char *format, ...)
{
	struct error *error = NEW(struct error);

	error->kind = kind;
	error->message = FORMAT_ARGUMENTS(format);
	return error;
}

static enum error_kind kind_of_errno(int number)
{
	switch (number) {
	case EACCES:
	case EPERM:
		return ERROR_PERMISSION_DENIED;
	case EBUSY:
		return ERROR_BUSY;
	case ENOSYS:
	case EOPNOTSUPP:
		return ERROR_UNSUPPORTED;
	default:
		return ERROR_FAILED;
	}
}

struct error *error_errno(const char *format, ...)
{
	int number = errno;
	char scratch[128];
	AUTO_FREE char *what = FORMAT_ARGUMENTS(format);
	struct error *error = error_new(kind_of_errno(number), "%s: %s.", what,
					strerror_r(number, scratch, sizeof(scratch)));

	error->number = number;
	return error;
}

struct error *error_copy(const struct error *error)
{
	struct error *copy = xmemdup(error, sizeof(*error));

	copy->message = xstrdup(error->message);
	copy->hint = xstrdup(error->hint);
	return copy;
}

void error_free(struct error *error)
{
	if (!error)
		return;
	free(error->message);
	free(error->hint);
	free(error);
}

struct error *error_hint(struct error *error, const char *format, ...)
{
	char *hint = FORMAT_ARGUMENTS(format);

	free(error->hint);
	error->hint = hint;
	return error;
}

struct error *error_context(struct error *error, const char *format, ...)
{
	if (!error)
		return NULL;

	AUTO_FREE char *context = FORMAT_ARGUMENTS(format);
	AUTO_FREE char *inner = error->message;

	error->message = xasprintf("%s: %s", context, inner);
	return error;
}

char *error_text(const struct error *error)
{
	return error->hint ? xasprintf("%s %s", error->message, error->hint)
			   : xstrdup(error->message);
}
