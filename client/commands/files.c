#include "client/commands/control.h"
#include "client/link/file_list.h"
#include "client/recording/options.h"
#include "client/terminal/terminal.h"
#include "client/views/status/sessions.h"
#include "common/base/log.h"

static const struct verb_option options[] = {
	{"after", 0, "N", "Only files with a higher sequence number"},
	{"limit", 0, "N", "Only the oldest N of the closed files"},
	{0},
};

static void print_reply(struct json_object *reply)
{
	struct json_object *files = json_get(reply, "files", json_type_array);
	struct json_object *open = json_get(reply, "open", json_type_object);

	if (!json_length(files) && !open) {
		log_info("There are no files.");
		return;
	}
	terminal_page();
	session_print_files(files, open);
	if (json_get_bool(reply, "truncated"))
		log_info("There are more closed files than --limit.");
}

static struct error *run(struct invocation *invocation)
{
	struct time_range range = {0};
	uint64_t after = 0, limit = 0;
	AUTO(link_close) struct link *link = NULL;
	AUTO(json_object_put) struct json_object *reply = NULL;

	TRY(control_parse_range(invocation, &range));
	TRY(invocation_number(invocation, "after", 0, INT64_MAX, &after));
	TRY(invocation_number(invocation, "limit", 1, INT64_MAX, &limit));
	TRY(link_open(&invocation->address, &link));

	struct json_object *parameters = link_parameters(invocation->operands.items[0]);

	json_set_u64(parameters, "after", after);
	json_set_time(parameters, "since", range.since);
	json_set_time(parameters, "until", range.until);
	json_set_bool(parameters, "binaries", invocation->json);
	if (limit)
		json_set_u64(parameters, "limit", limit);
	TRY(link_list_files(link, parameters, &reply));
	control_print(invocation, reply, print_reply);
	return NULL;
}

const struct verb verb_files = {
	.name = "files",
	.operands = "NAME",
	.summary = "List a session's files, oldest first",
	.options = {options, range_option_table},
	.operands_min = 1,
	.operands_max = 1,
	.run = run,
};
