/* The syntax of a configuration file: INI, however an editor or a person has saved it. */
#pragma once

#include "common/base/error.h"

struct config_listener {
	/* `title` is what stands between the brackets, and `place` is "FILE:LINE". */
	struct error *(*section)(void *context, char *title, const char *place);
	struct error *(*setting)(void *context, const char *key, const char *value,
				 const char *place);
	void *context;
};

/* Stops at the first error, its own or a listener's, and puts the place before it. */
struct error *config_syntax_read(const char *path, const char *text, size_t size,
				 const struct config_listener *listener) MUST_USE;

/* Cuts white space, a trailing comment and enclosing quotes from a value, in place. */
struct error *config_syntax_unwrap(char *text, char **ret) MUST_USE;
