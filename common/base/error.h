/*
 * The one error convention: a function that can fail returns NULL, or an error that its caller
 * owns. The message says what failed and why; the hint says what to do. Both are sentences.
 */
#pragma once

#include "common/base/memory.h"

enum error_kind {
	ERROR_FAILED,
	ERROR_INVALID_REQUEST,
	ERROR_INVALID_OPTION,
	ERROR_NO_SUCH_SESSION,
	ERROR_SESSION_EXISTS,
	ERROR_UNSUPPORTED,
	ERROR_BUSY,
	ERROR_PERMISSION_DENIED,
	ERROR_USAGE,	 /* a wrong command line */
	ERROR_NO_DAEMON, /* nothing answers on the socket */
};

struct error {
	enum error_kind kind;
	int number; /* the errno behind it, or 0 */
	char *message;
	char *hint; /* may be NULL */
};

#define ERROR_RESULT MUST_USE __attribute__((returns_nonnull))

struct error *error_new(enum error_kind kind, const char *format, ...) PRINTF_LIKE(2) ERROR_RESULT;
/* "Can't save x" becomes "Can't save x: No space left on device." The kind follows errno. */
struct error *error_errno(const char *format, ...) PRINTF_LIKE(1) ERROR_RESULT;
struct error *error_copy(const struct error *error) ERROR_RESULT;
void error_free(struct error *error); /* takes NULL */
DEFINE_CLEANUP(struct error, error_free)

/* Sets the hint and returns the same error. */
struct error *error_hint(struct error *error, const char *format, ...) PRINTF_LIKE(2) ERROR_RESULT;
/* Puts "CONTEXT: " before the message and returns the same error. NULL stays NULL. */
struct error *error_context(struct error *error, const char *format, ...) PRINTF_LIKE(2) MUST_USE;
/* The message and the hint as one line, which the caller frees. */
char *error_text(const struct error *error);

#define TRY(call)                                                                                  \
	do {                                                                                       \
		struct error *try_error_ = (call);                                                 \
		if (try_error_)                                                                    \
			return try_error_;                                                         \
	} while (0)
