/* A session's options. One table drives the command line, the configuration file and JSON. */
#pragma once

#include "common/protocol/option_values.h"

/* Sets the defaults. */
void session_options_init(struct session_options *options);
void session_options_copy(struct session_options *to, const struct session_options *from);
void session_options_clear(struct session_options *options);

/* Errors below are ERROR_INVALID_OPTION. They name the option, and the nearest one for a slip. */

/*
 * From the command line or a configuration file. The key may have either case, and `_` for `-`. A
 * list grows; an empty value restores the default. A switch takes yes or no, or NULL for yes.
 */
struct error *session_options_set(struct session_options *options, const char *key,
				  const char *value) MUST_USE;
/* The same for one option of a command line, where a second cgroup or unit adds to the first. */
struct error *session_options_add(struct session_options *options, const char *key,
				  const char *value) MUST_USE;
/* Sets every member of the object, but for those in `others`, which ends with NULL. */
struct error *session_options_from_json(struct session_options *options, struct json_object *object,
					const char *const *others) MUST_USE;
/* The options in force, as Start takes them. What is automatic or empty is left out. */
struct json_object *session_options_to_json(const struct session_options *options);
/* Only those that were set, for a request. */
struct json_object *session_options_given_json(const struct session_options *options);

/* Appends those that differ from their defaults, as a shell command line would give them. */
void session_options_add_words(const struct session_options *options, struct buffer *out);

/* What no single option shows: a missing target, or two options that exclude each other. */
struct error *session_options_check(const struct session_options *options) MUST_USE;
bool session_options_have_target(const struct session_options *options);
bool session_options_have_cgroups(const struct session_options *options);
bool session_options_have_units(const struct session_options *options);
/* By value, so a default equals the same value spelled out. */
bool session_options_equal(const struct session_options *a, const struct session_options *b);
bool session_options_given(const struct session_options *options, const char *key);
/* For a session that starts again: takes each keep-* limit that `options` does not give. */
void session_options_inherit_limits(struct session_options *options,
				    const struct session_options *earlier);

/* Appends the Varlink fields, each optional, one a line, with commas between them. */
void session_options_add_idl(struct buffer *out);

/* NULL past the last one. */
const struct option_description *session_option_at(size_t index);

struct error *session_name_check(const char *name) MUST_USE;
