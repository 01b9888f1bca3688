/*
 * A verb of tracectl, and the command line that it is run with. Each verb's file defines one
 * `struct verb`; parsing, `--help` and the exit status follow from that.
 */
#pragma once

#include "client/link/link.h"
#include "common/protocol/options.h"

struct verb_option {
	const char *name;  /* without the dashes; NULL ends a table */
	char letter;	   /* 0: none */
	const char *value; /* its name in the help, such as "FILE"; NULL for a switch */
	const char *help;  /* one line, without a full stop */
};

struct given_option {
	const char *name;
	const char *value; /* NULL for a switch */
};

/* The text is borrowed from argv. */
struct invocation {
	const struct verb *verb;
	struct link_address address; /* --socket, --user and --host */
	bool json;
	struct strings operands;
	char **command;			     /* ends with NULL; NULL when none was given */
	VECTOR(struct given_option) options; /* the verb's own, in the order given */
	struct session_options session;
	int status; /* the exit status, for a verb that succeeds and wants another than 0 */
};

#define VERB_OPTION_TABLES 5
#define OPERANDS_ANY SIZE_MAX

struct verb {
	const char *name;
	const char *operands; /* as in the usage line: "SOURCE..." */
	const char *summary;  /* one line, without a full stop */
	const char *details;  /* ends its help: lines that end in newlines, or NULL */
	const struct verb_option *options[VERB_OPTION_TABLES]; /* verbs can share a table */
	size_t operands_min, operands_max;
	bool takes_session_options;
	const char *const *only_session_options; /* ends with NULL; NULL for all of them */
	bool takes_command; /* its first operand, and all that follows, is a command to run */
	/* main prints the error. ERROR_USAGE exits with 2, ERROR_NO_DAEMON with 3, others 1. */
	struct error *(*run)(struct invocation *invocation);
};

extern const struct verb verb_record, verb_trace, verb_start, verb_stop, verb_pause, verb_resume,
	verb_list, verb_status, verb_rotate, verb_snapshot, verb_files, verb_remove, verb_watch,
	verb_wait, verb_fetch, verb_hold, verb_release, verb_bundle, verb_reload, verb_metrics,
	verb_doctor, verb_events, verb_report, verb_history, verb_top, verb_view, verb_script,
	verb_export, verb_annotate, verb_diff, verb_dump, verb_bridge, verb_fleet, verb_push;

bool invocation_has(const struct invocation *invocation, const char *name);
/* For a verb that records: whether to use a daemon that is there already, not a private one. */
bool invocation_names_daemon(const struct invocation *invocation);
/* The last value given, or NULL. */
const char *invocation_text(const struct invocation *invocation, const char *name);
/* Appends every value given. */
void invocation_texts(const struct invocation *invocation, const char *name, struct strings *out);

/* These leave *ret alone when the option is absent. A bad value is an ERROR_USAGE. */
struct error *invocation_number(const struct invocation *invocation, const char *name, uint64_t min,
				uint64_t max, uint64_t *ret) MUST_USE;
struct error *invocation_duration(const struct invocation *invocation, const char *name,
				  uint64_t *ret) MUST_USE;
/* *ret is an index into `choices`, which ends with NULL. */
struct error *invocation_choice(const struct invocation *invocation, const char *name,
				const char *const *choices, int *ret) MUST_USE;

/* Turns an error about a value that was typed into an ERROR_USAGE. NULL stays NULL. */
struct error *as_usage_error(struct error *error) MUST_USE;
