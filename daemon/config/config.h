/* The configuration file and its drop-ins: the daemon's settings and the sessions to keep up. */
#pragma once

#include "common/host/host.h"
#include "common/protocol/options.h"

#define SIZE_AUTOMATIC UINT64_MAX

/* The [daemon] section. A path that is not set is NULL; one that is set is absolute. */
struct daemon_settings {
	char *socket, *data_dir;
	char *group; /* never NULL */
	char *on_file, *metrics_file;
	char *fleet; /* a URL, or NULL */
	char *fleet_credentials, *fleet_ca;
	uint64_t min_free, max_size;   /* bytes; 0 is off */
	uint64_t store_size;	       /* the same, or SIZE_AUTOMATIC */
	uint64_t on_file_timeout;      /* ns; 0 is off */
	uint64_t on_file_capabilities; /* a set, as in capabilities.h */
	uint64_t query_timeout;	       /* ns; 0 is off */
	uint64_t query_memory;	       /* bytes; 0 is off */
	uint64_t max_sessions;	       /* 0 is no limit */
};

/* Every [session NAME] section of one name, merged. */
struct configured_session {
	char *name;
	char *place; /* "FILE:LINE" of the first of them, for messages */
	struct session_options options;
	struct strings event_places; /* "FILE:LINE" of each of the options' events */
};

struct config {
	struct daemon_settings daemon;
	VECTOR(struct configured_session) sessions; /* in order of appearance */
	struct strings files;			    /* those that were read */
	struct strings warnings;		    /* of what will not work, or not as it seems */
};

/* The defaults, and no sessions. */
struct config *config_new(void);
void config_destroy(struct config *config);
DEFINE_CLEANUP(struct config, config_destroy)

/*
 * Reads the file, then the *.conf files in PATH.d in order of name, and checks each session's
 * options as a whole. A missing file is an error only if it is `required`. An error starts with
 * "FILE:LINE: ".
 */
struct error *config_load(const char *path, bool required, struct config **ret) MUST_USE;

/* The two steps of loading: one file's contents, and the check that follows the last file. */
struct error *config_parse(struct config *config, const char *path, const char *text, size_t size)
	MUST_USE;
struct error *config_check(const struct config *config) MUST_USE;

/*
 * For --check alone, since a running daemon fails only the session that has a bad event. One that
 * is wrong is an error. One that this machine or this user lacks is logged as a warning.
 */
struct error *config_check_events(const struct config *config, const struct host *host) MUST_USE;

/* NULL when no section has that name. */
const struct configured_session *config_find_session(const struct config *config, const char *name);
