#include "client/commands/control.h"
#include "client/terminal/table.h"
#include "common/base/log.h"
#include "common/base/text.h"
#include "common/host/probe.h"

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

static struct error *run(struct invocation *invocation)
{
	AUTO(json_object_put) struct json_object *reply = NULL;

	TRY(control_ask_machine(invocation, "Events", host_list_events, &reply));

	struct json_object *all = json_get(reply, "events", json_type_array);
	struct json_object *chosen = json_object_new_array();

	for (size_t i = 0; i < json_length(all); i++) {
		struct json_object *event = json_object_array_get_idx(all, i);

		if (matches(event, &invocation->operands))
			json_object_array_add(chosen, json_object_get(event));
	}
	json_set(reply, "events", chosen);
	control_print(invocation, reply, print_reply);
	return NULL;
}

const struct verb verb_events = {
	.name = "events",
	.operands = "[PATTERN...]",
	.summary = "List the events that this machine has",
	.details = "A PATTERN is a part of a name, a glob such as 'sched:*', or a kind.\n",
	.options = {options},
	.operands_max = OPERANDS_ANY,
	.run = run,
};
