/* The daemon put together: its sessions, its policies, and all that they share. */
#pragma once

#include "daemon/policy/policy.h"

struct service_setup {
	const char *config_path; /* NULL: there is none to reload */
	bool config_required;
	const char *shared_store; /* NULL, or a store of binaries to use and never prune */
	bool private;		  /* as in struct session_table */
};

struct service {
	struct service_setup setup;
	struct config *config;
	struct host *host;
	struct session_table sessions;
	struct policies policies;
	struct client_runner *queries; /* for Report and History */
};

/* Takes the configuration, and borrows the rest. It starts no session. */
struct error *service_new(struct event_base *base, const struct storage *storage,
			  const struct service_setup *setup, struct config *config,
			  struct service **ret) MUST_USE;
/* Only when it is idle. */
void service_destroy(struct service *service);
DEFINE_CLEANUP(struct service, service_destroy)

/* Nothing is recording and no job is under way. */
bool service_is_idle(const struct service *service);
