/* A named session: its run, its files, and the collector while there is one. */
#pragma once

#include "daemon/collector/collector.h"
#include "daemon/session/run.h"
#include "daemon/session/service.h"
#include "daemon/storage/archive.h"

struct session {
	struct service *service;
	char *name;
	bool configured;
	struct run *run; /* NULL until the first start succeeds, and no client sees it till then */
	struct archive archive;
	int directory_watch; /* inotify's number for it, which is positive */

	struct run *launching; /* the run that is being started, or `run` when it is resumed */
	struct collector *collector;
	int dir_fd;		 /* open while there is a collector */
	const char *stop_reason; /* static; set once the collector has been told to stop */

	struct operation *operations; /* a queue, whose first is under way */
	size_t operation_count;
	uint64_t last_request; /* the number last given to the collector */
	bool removing;

	struct {
		char *trouble;	       /* why it is paused for the disk, or NULL */
		unsigned faults;       /* write errors since a file last closed well */
		uint64_t retry_at;     /* CLOCK_MONOTONIC */
		uint64_t cut_sequence; /* the last file that max-size has asked to be closed */
		bool leftovers;	       /* a write error may have left a file open */
	} disk;
	struct {
		uint64_t delivered; /* on-file is done with the files up to this sequence number */
		uint64_t failures;
		unsigned deferrals; /* times in a row that the program has asked for a retry */
		uint64_t retry_at;  /* CLOCK_MONOTONIC */
		uint64_t turn;	    /* when it last had one; a count */
		bool busy;
	} on_file;
	struct {
		uint64_t wanted, done; /* counts of changes */
		uint64_t time;	       /* CLOCK_MONOTONIC, of the last attempt */
		bool busy, failed;
	} saving;
	struct {
		struct event *timer; /* NULL until it first fails */
		unsigned attempts;
	} retry;

	struct session *prev, *next;
};

#define SESSIONS_EACH(item, service)                                                               \
	for (struct session *item = (service)->sessions; (item); (item) = (item)->next)

enum news_kind { NEWS_STATE, NEWS_FILE, NEWS_TRIGGER, NEWS_LOSS };

struct news {
	enum news_kind kind;
	const struct session *session;
	const struct file_info *file;	    /* NEWS_FILE */
	const struct trigger_note *trigger; /* NEWS_TRIGGER */
	bool last;			    /* the session has been removed */
};

/* Gives the session of that name, which it adds if there is none. */
struct session *session_obtain(struct service *service, const char *name);
void session_destroy(struct session *session);

/* Also one that clients can't see yet. NULL if there is none. */
struct session *session_lookup(const struct service *service, const char *name);
/* For a client: ERROR_NO_SUCH_SESSION names those that there are. */
struct error *session_find(const struct service *service, const char *name, struct session **ret)
	MUST_USE;

/* Recording, paused, waiting for its unit, or about to. */
bool session_is_active(const struct session *session);
size_t sessions_active(const struct service *service);
/* Counts those that clients see. */
void sessions_count_states(const struct service *service, size_t counts[SESSION_STATE_COUNT]);
/* The run that the collector works for. */
struct run *session_current_run(const struct session *session);

/* The first reason given is the one that the run ends with. */
void session_stop_collector(struct session *session, const char *reason);
/* Logs it and keeps it in the status, unless it is there already. */
void session_warn(struct session *session, const char *warning);
/* Tells the observers. */
void session_announce(const struct session *session, struct news news);
/* Logs the run's state and tells the observers. */
void session_announce_state(const struct session *session);
