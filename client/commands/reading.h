/* What the verbs that read a recording share: their common options, and opening the sources. */
#pragma once

#include "client/commands/verb.h"
#include "client/recording/recording.h"

/* For a verb's `options`. */
extern const struct verb_option reading_option_table[];

/* For a verb's `details`. */
#define READING_DETAILS                                                                            \
	"SOURCE is a perf.data file, a directory of them, '-' for a pipe, or a session's name.\n"  \
	"It can carry its own range, as in web@-25h..-24h. TIME is -10m, 14:05, or a date and\n"   \
	"time; it is local unless it says otherwise.\n"

/* Fills *ret, which starts as zeros, from the command line. The caller clears it either way. */
struct error *reading_parse(const struct invocation *invocation, struct reading_options *ret)
	MUST_USE;
/* The same, and then opens all of the operands as one recording. Close that first. */
struct error *reading_open(const struct invocation *invocation, struct reading_options *options,
			   struct recording **ret) MUST_USE;
/* For the end of a verb, and so of the program. */
void reading_close(struct recording *recording);
DEFINE_CLEANUP(struct recording, reading_close)
