/*
 * A policy is one thing that the daemon does of its own accord. It owns its state, hears the
 * sessions' events, and changes a session only by submitting an operation.
 */
#pragma once

#include "daemon/session/session.h"

struct policy;

/* A series with one value for each session. */
struct policy_metric {
	const char *name, *type, *help; /* the name without "tracerd_" */
	uint64_t (*value)(struct policy *policy, const struct session *session);
};

/* Only `name`, `size` and `hear` are required. */
struct policy_type {
	const char *name; /* for messages */
	size_t size;	  /* of its own struct, which begins with a struct policy */
	/* Of what it keeps about each session. That starts as zeros, also after a removal. */
	size_t session_state_size;

	void (*open)(struct policy *policy);
	void (*close)(struct policy *policy);
	void (*clear_session_state)(void *state);
	void (*hear)(struct policy *policy, const struct session_event *event);
	/* It has work on a thread of its own, which the daemon waits for before it exits. */
	bool (*is_busy)(const struct policy *policy);
	/* It has yet to handle this closed file. The keep-* limits then leave the file alone. */
	bool (*awaits_file)(struct policy *policy, const struct session *session,
			    uint64_t sequence);
	const struct policy_metric *metrics; /* up to one without a name */
};

/* All zeros is empty. */
struct policies {
	struct policy **items;
	size_t count, capacity;
};

struct policy {
	struct observer observer; /* first, so that it leads back here */
	const struct policy_type *type;
	struct session_table *sessions;
	const struct policies *all;
	struct session_entry *entries; /* a hash table */
};

/* Policies hear each event in the order they were added. */
void policies_add(struct policies *policies, const struct policy_type *type,
		  struct session_table *sessions);
void policies_clear(struct policies *policies);

bool policies_are_busy(const struct policies *policies);
/* NULL if there is none of that type. */
struct policy *policies_find(const struct policies *policies, const struct policy_type *type);
/* The name of one that has yet to handle the file, or NULL. */
const char *policies_awaiting(const struct policies *policies, const struct session *session,
			      uint64_t sequence);

/* What the policy keeps about the session. It stays in place until that is removed or destroyed. */
void *policy_session_state(struct policy *policy, const struct session *session);
