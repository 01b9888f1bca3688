/* Everything that the sessions share. It and they belong to the main thread. */
#pragma once

#include "daemon/config/config.h"
#include "daemon/loop/timer.h"
#include "daemon/loop/worker.h"
#include "daemon/storage/storage.h"

struct session;
struct news;

/* Hears of every change in every session. It may remove itself meanwhile. */
struct observer {
	void (*hear)(struct observer *observer, const struct news *news);
	struct observer *prev, *next;
};

struct service_setup {
	const char *config_path; /* NULL: there is none to reload */
	bool config_required;
	const char *shared_store; /* NULL, or a store of binaries to use and never prune */
	bool private;		  /* serves one `tracectl record`: saves and deletes nothing */
};

struct service {
	struct event_base *base;       /* borrowed */
	const struct storage *storage; /* borrowed */
	struct service_setup setup;
	struct config *config;
	struct host *host;
	struct catalog *catalog;

	struct mailbox *mailbox;
	struct worker *disk; /* changes the data directory, so its order matters */
	struct worker *jobs; /* anything else that may be slow */

	struct session *sessions; /* a list in order of name */
	struct observer *observers;
	bool stopping;

	struct pruner *pruner;
	struct disk_watch *disk_watch;
	struct deletions *deletions; /* may be NULL */
	struct on_file *on_file;
	struct metrics_file *metrics_file;
};

/* Takes the configuration. It starts no session. */
struct error *service_new(struct event_base *base, const struct storage *storage,
			  const struct service_setup *setup, struct config *config,
			  struct service **ret) MUST_USE;
/* Only when it is idle. */
void service_destroy(struct service *service);
DEFINE_CLEANUP(struct service, service_destroy)

/* Ends every recording, in such a way that the next daemon resumes it. */
void service_stop(struct service *service);
/* Nothing is recording and no job is under way. */
bool service_is_idle(const struct service *service);

void service_observe(struct service *service, struct observer *observer);
void service_forget(struct service *service, struct observer *observer);
