#include "client/commands/control.h"
#include "client/terminal/table.h"
#include "common/base/log.h"
#include "common/base/text.h"
#include "common/host/probe.h"
#include "common/probes/usdt_list.h"

#include <fnmatch.h>

static const struct verb_option options[] = {
	{"local", 0, NULL, "Ask no daemon: show what 'tracectl record' can use"},
	{0},
};

static bool matches(struct json_object *event, const struct strings *patterns)
{
	const char *name = json_get_text(event, "name") ?: "";

	VECTOR_EACH(pattern, patterns)
		if (strcasestr(name, *pattern) || fnmatch(*pattern, name, 0) == 0 ||
		    text_equal(json_get_text(event, "kind"), *pattern))
			return true;
	return !patterns->count;
}

static void print_reply(struct json_object *reply)
{
	static const struct table_column columns[] = {
		{"EVENT", false}, {"KIND", false}, {"DESCRIPTION", false}};
	AUTO(table_destroy) struct table *table = table_new(columns, ARRAY_SIZE(columns));
	struct json_object *events = json_get(reply, "events", json_type_array);
	struct json_object *warnings = json_get(reply, "warnings", json_type_array);

	for (size_t i = 0; i < json_length(warnings); i++)
		log_warning("%s",
			    json_object_get_string(json_object_array_get_idx(warnings, i)) ?: "");
	if (!json_length(events)) {
		log_info("No event matches.");
		return;
	}
	for (size_t i = 0; i < json_length(events); i++) {
		struct json_object *event = json_object_array_get_idx(events, i);

		table_add(table, "%s", json_get_text(event, "name") ?: "");
		table_add(table, "%s", json_get_text(event, "kind") ?: "");
		table_add(table, "%s", json_get_text(event, "description") ?: "");
	}
	terminal_page();
	table_print(table, stdout);
}

/* A path, alone or as a USDT probe begins. NULL for a pattern. */
static char *path_in(const char *operand)
{
	const char *path = text_after(operand, "usdt:/");

	if (path)
		return xstrndup(path - 1, strcspn(path - 1, ":"));
	return *operand == '/' || text_after(operand, "./") || text_after(operand, "../")
		       ? xstrdup(operand)
		       : NULL;
}

/* Takes the operands that name files. *ret stays NULL without one. */
static struct error *list_probes(struct invocation *invocation, struct strings *patterns,
				 struct json_object **ret)
{
	VECTOR_EACH(operand, &invocation->operands) {
		AUTO_FREE char *path = path_in(*operand);
		const char *name =
			text_after(*operand, "usdt:/") ? strchr(strchr(*operand, '/'), ':') : NULL;

		if (!path) {
			strings_add(patterns, *operand);
			continue;
		}
		if (name && name[1])
			VECTOR_PUSH(patterns, xasprintf("*%s*", name));
		if (invocation->address.host)
			return error_hint(
				error_new(ERROR_USAGE, "%s is read on this machine.", path),
				"Leave out --host, or run 'tracectl events' there.");
		if (!*ret) {
			*ret = json_object_new_object();
			json_set(*ret, "events", json_object_new_array());
			json_set(*ret, "warnings", json_object_new_array());
		}
		TRY(usdt_list(path, json_get(*ret, "events", json_type_array),
			      json_get(*ret, "warnings", json_type_array)));
	}
	return NULL;
}

static struct error *run(struct invocation *invocation)
{
	AUTO(json_object_put) struct json_object *reply = NULL;
	AUTO_CLEAR(strings_clear) struct strings patterns = {0};

	TRY(list_probes(invocation, &patterns, &reply));
	if (!reply)
		TRY(control_ask_machine(invocation, "Events", host_list_events, &reply));

	struct json_object *all = json_get(reply, "events", json_type_array);
	struct json_object *chosen = json_object_new_array();

	for (size_t i = 0; i < json_length(all); i++) {
		struct json_object *event = json_object_array_get_idx(all, i);

		if (matches(event, &patterns))
			json_object_array_add(chosen, json_object_get(event));
	}
	json_set(reply, "events", chosen);
	control_print(invocation, reply, print_reply);
	return NULL;
}

const struct verb verb_events = {
	.name = "events",
	.operands = "[PATH|PATTERN...]",
	.summary = "List the events that this machine has",
	.details =
		"A PATTERN is a part of a name, a glob such as 'sched:*', or a kind.\n"
		"A PATH, which starts with '/' or './', lists that file's USDT probes instead.\n",
	.options = {options},
	.operands_max = OPERANDS_ANY,
	.run = run,
};
