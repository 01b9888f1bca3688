#include "client/commands/control.h"

#include "client/recording/options.h"
#include "client/terminal/terminal.h"
#include "client/views/status/sessions.h"
#include "common/base/log.h"
#include "common/base/text.h"
#include "common/base/units.h"
#include "common/host/host.h"

#include <stdio.h>

struct error *control_call(const struct invocation *invocation, const char *method,
			   struct json_object *parameters, struct json_object **ret)
{
	AUTO(json_object_put) struct json_object *owned = parameters;
	AUTO(link_close) struct link *link = NULL;

	TRY(link_open(&invocation->address, &link));
	return link_call(link, method, MOVE(owned), ret);
}

void control_print(const struct invocation *invocation, struct json_object *reply,
		   reply_printer *print)
{
	if (invocation->json)
		terminal_print_json(reply);
	else if (print)
		print(reply);
}

struct error *control_run(const struct invocation *invocation, const char *method,
			  struct json_object *parameters, reply_printer *print)
{
	AUTO(json_object_put) struct json_object *reply = NULL;

	TRY(control_call(invocation, method, parameters, &reply));
	control_print(invocation, reply, print);
	return NULL;
}

struct error *control_run_named(const struct invocation *invocation, const char *method,
				reply_printer *print)
{
	return control_run(invocation, method, link_parameters(invocation->operands.items[0]),
			   print);
}

struct error *control_ask_machine(const struct invocation *invocation, const char *method,
				  struct json_object *(*ask)(const struct host *host),
				  struct json_object **ret)
{
	const struct link_address *address = &invocation->address;
	bool local = invocation_has(invocation, "local");

	if (address->host) {
		AUTO_FREE char *words =
			xasprintf("%s%s", invocation->verb->name, local ? " --local" : "");

		return link_run_remotely(address, words, ret);
	}

	AUTO(error_free)
	struct error *error = local ? NULL : control_call(invocation, method, NULL, ret);

	if (!local && !error)
		return NULL;
	if (error && error->kind != ERROR_NO_DAEMON && error->kind != ERROR_PERMISSION_DENIED)
		return MOVE(error);
	if (error)
		log_info("%s This is what 'tracectl record' can do.", error->message);

	AUTO(host_destroy) struct host *host = host_new(NULL);

	*ret = ask(host);
	return NULL;
}

void print_session_reply(struct json_object *reply)
{
	session_print_summary(json_get(reply, "session", json_type_object));
}

void print_file_reply(struct json_object *reply)
{
	struct json_object *file = json_get(reply, "file", json_type_object);
	AUTO_FREE char *path = text_printable(json_get_text(file, "path") ?: "");

	puts(path);
}

const struct verb_option range_option_table[] = {
	{"since", 0, "TIME", "Only files with something from this time on (-10m, 14:05, a date)"},
	{"until", 0, "TIME", "Only files with something before this time"},
	{0},
};

struct error *control_parse_range(const struct invocation *invocation, struct time_range *range)
{
	const char *since = invocation_text(invocation, "since");
	const char *until = invocation_text(invocation, "until");
	uint64_t now = clock_now(CLOCK_REALTIME);
	struct moment start = {0}, end = {0};

	if (since)
		TRY(as_usage_error(error_context(moment_parse(since, now, 0, &start), "--since")));
	if (until)
		TRY(as_usage_error(
			error_context(moment_parse(until, now, start.wall, &end), "--until")));
	*range = time_range_intersect(*range,
				      (struct time_range){.since = start.wall, .until = end.wall});
	if (range->until && range->since > range->until)
		return error_new(ERROR_USAGE, "The time range ends before it begins.");
	return NULL;
}

struct error *control_parse_session(const struct invocation *invocation, char **ret_name,
				    struct time_range *ret_range)
{
	const char *operand = invocation->operands.items[0];
	const char *name = text_after(operand, "session:") ?: operand, *at = strchrnul(name, '@');

	*ret_name = xstrndup(name, (size_t)(at - name));
	if (*at)
		TRY(as_usage_error(time_range_parse(at + 1, clock_now(CLOCK_REALTIME), ret_range)));
	TRY(control_parse_range(invocation, ret_range));
	return as_usage_error(session_name_check(*ret_name));
}
