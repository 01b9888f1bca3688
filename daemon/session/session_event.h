/*
 * What the sessions tell whoever listens: the policies, Watch and the service manager. An observer
 * may submit operations as it hears an event. They begin once the present transition is over.
 */
#pragma once

#include "daemon/storage/file_info.h"

struct json_object;
struct session;

enum session_event_kind {
	/* Of one session. */
	SESSION_STATE_CHANGED,
	SESSION_FILE_ADDED,   /* `file` was closed or repaired, and is in the archive */
	SESSION_FILE_DROPPED, /* `sequence` has left the archive; see `frees_binaries` */
	SESSION_HOLDS_CHANGED,
	SESSION_TRIGGERED, /* `trigger` */
	SESSION_LOST_DATA,
	SESSION_DIRECTORY_OPENED, /* `dir_fd`, which may be a new directory */
	SESSION_LAUNCHING,	  /* a collector is about to start; see `admission` */
	SESSION_COLLECTOR_ENDED,
	SESSION_FAILED_UNATTENDED, /* `error` ends the current run, and no client is told */
	SESSION_STOP_REQUESTED,
	SESSION_WRITE_FAILED, /* `error`. Its sink waits for a resume */
	SESSION_LOADED,	      /* `saved` is the saved state, where an observer finds its own keys */
	SESSION_SAVING,	      /* an observer adds its keys to `saved` */
	SESSION_DESCRIBING,   /* an observer adds its keys to `status`, and changes nothing */
	SESSION_SAVE_FAILED,
	SESSION_POLICY_CHANGED, /* what some policy keeps about it */
	SESSION_REMOVED,	/* with its files. The name may be started again */
	SESSION_DESTROYED,	/* the pointer is about to become invalid */

	/* Of all sessions, so `session` is NULL. */
	SESSIONS_RESTORED, /* every archive is loaded */
	SESSIONS_RECONFIGURED,
	SESSIONS_DISK_CHECKED, /* `free_space`; every 1 to 10 seconds while any is active */
	SESSIONS_STORE_SWEPT,
	SESSIONS_SHUTTING_DOWN,
};

/* An observer's say in how a collector starts. */
struct admission {
	uint64_t free_space; /* bytes, on the data directory's disk */
	char *disk_trouble;  /* to have it start paused for the disk, set this to the reason */
};

/* It is borrowed, with all that it points to. */
struct session_event {
	enum session_event_kind kind;
	struct session *session;

	const struct file_info *file;
	uint64_t sequence;
	bool from_sink;	     /* `file` was not repaired, so it comes with pins on its binaries */
	bool frees_binaries; /* the session no longer needs some binary */
	const struct trigger_note *trigger;
	const struct error *error;
	int dir_fd;
	struct admission *admission;
	struct json_object *saved, *status;
	uint64_t free_space;
};

/* A sink has closed a file without trouble, so the disk takes writes. */
static inline bool session_event_is_good_write(const struct session_event *event)
{
	return event->kind == SESSION_FILE_ADDED && event->from_sink &&
	       event->file->reason != FILE_REASON_DISK;
}

/* Observers hear each event in the order they were added. One may remove itself meanwhile. */
struct observer {
	void (*hear)(struct observer *observer, const struct session_event *event);
	struct observer *prev, *next;
};
