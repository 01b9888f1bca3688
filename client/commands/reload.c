#include "client/commands/control.h"
#include "client/terminal/table.h"
#include "client/views/status/sessions.h"
#include "common/base/log.h"

static void print_reply(struct json_object *reply)
{
	static const char *const changes[] = {"started", "stopped", "restarted"};
	static const struct table_column columns[] = {{NULL, false}, {NULL, false}};
	AUTO(table_destroy) struct table *table = table_new(columns, ARRAY_SIZE(columns));
	size_t count = 0;

	for (size_t i = 0; i < ARRAY_SIZE(changes); i++) {
		struct json_object *names = json_get(reply, changes[i], json_type_array);

		for (size_t j = 0; j < json_length(names); j++, count++) {
			table_add(table, "%s", changes[i]);
			table_add(table, "%s",
				  json_object_get_string(json_object_array_get_idx(names, j))
					  ?: "");
		}
	}
	table_print(table, stdout);
	if (!count && !json_length(json_get(reply, "failed", json_type_array)))
		log_info("No session has changed.");
}

static struct error *run(struct invocation *invocation)
{
	AUTO(json_object_put) struct json_object *reply = NULL;

	TRY(control_call(invocation, "Reload", NULL, &reply));
	session_print_warnings(reply);
	control_print(invocation, reply, print_reply);

	struct json_object *failed = json_get(reply, "failed", json_type_array);

	for (size_t i = 0; i < json_length(failed); i++) {
		struct json_object *failure = json_object_array_get_idx(failed, i);

		log_session(LOG_ERR, json_get_text(failure, "name"), "%s",
			    json_get_text(failure, "message") ?: "It could not start.");
		invocation->status = EXIT_FAILURE;
	}
	return NULL;
}

const struct verb verb_reload = {
	.name = "reload",
	.summary = "Make the daemon read its configuration again",
	.details =
		"Only the configured sessions that changed are touched. After an error, the old\n"
		"configuration stays in force.\n",
	.run = run,
};
