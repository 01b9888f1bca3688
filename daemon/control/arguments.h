/* tracerd's command line, and the paths that it leaves to the defaults. */
#pragma once

#include "daemon/config/config.h"

enum daemon_action { ACTION_SERVE, ACTION_CHECK, ACTION_HELP, ACTION_VERSION };

/* Paths are owned, and NULL until they are given or settled. */
struct daemon_arguments {
	enum daemon_action action;
	char *config, *socket, *data_dir, *binaries;
	bool config_given, data_dir_given;
	bool private;
};

void daemon_print_help(void);

/* Also settles the configuration's path. Clear the arguments afterwards, even after an error. */
struct error *daemon_arguments_parse(int count, char **words, struct daemon_arguments *ret)
	MUST_USE;
void daemon_arguments_clear(struct daemon_arguments *arguments);

/* Takes the data directory and the socket from the configuration, or else from the defaults. */
struct error *daemon_arguments_settle(struct daemon_arguments *arguments,
				      const struct daemon_settings *settings, bool needs_socket)
	MUST_USE;
