#include "daemon/session/start_checks.h"

#include <inttypes.h>

/* A client that gives no options for a configured session means those of its section. */
static struct error *settle_options(const struct session *session, struct operation *operation)
{
	const struct configured_session *section =
		config_find_session(session->table->config, session->name);

	if (section && !operation->options.given)
		operation_set_options(operation, &section->options);
	else if (session->run)
		session_options_inherit_limits(&operation->options, &session->run->options);
	return session_options_check(&operation->options);
}

static struct error *check_room(const struct session_table *table)
{
	uint64_t limit = table->config->daemon.max_sessions;

	if (!limit || sessions_active(table) < limit)
		return NULL;
	return error_hint(error_new(ERROR_BUSY,
				    "The daemon is at its limit of %" PRIu64 " active sessions.",
				    limit),
			  "Stop one, or raise max-sessions in the configuration.");
}

struct error *start_check(const struct session *session, struct operation *operation)
{
	if (session_is_active(session) && !operation->ensure)
		return error_hint(error_new(ERROR_SESSION_EXISTS, "Session '%s' is already %s.",
					    session->name, session_state_name(session->run->state)),
				  "Stop it, choose another name, or start it with --ensure.");
	/* Its removal would take the files of the earlier runs too. */
	if (operation->transient && session->run)
		return error_new(ERROR_SESSION_EXISTS,
				 "There is a session '%s', and a transient one needs a new name.",
				 session->name);
	if (operation->origin == ORIGIN_CLIENT)
		TRY(settle_options(session, operation));
	return session_is_active(session) ? NULL : check_room(session->table);
}
