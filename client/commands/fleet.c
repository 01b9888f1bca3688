#include "client/commands/control.h"
#include "client/commands/fleet_options.h"
#include "client/fleet/init.h"
#include "common/base/text.h"

#include <stdio.h>

static void print_reply(struct json_object *reply)
{
	AUTO_FREE char *cluster = text_printable(json_get_text(reply, "cluster") ?: "");
	uint64_t keep_for = json_get_u64(reply, "keep_for_ns");
	uintmax_t dropped = json_get_u64(reply, "dropped_days");

	printf("The tables of %s are ready, at version %ju%s%s.\n",
	       json_get_text(reply, "database"), (uintmax_t)json_get_u64(reply, "version"),
	       *cluster ? ", for the cluster " : "", cluster);
	if (!keep_for)
		puts("Files are kept for ever. --keep-for bounds that.");
	else
		printf("Files are kept for %s.%s\n", duration_format(keep_for).text,
		       json_get_bool(reply, "expires")
			       ? ""
			       : " This server has no TTL, so run this daily to free their space.");
	if (dropped)
		printf("Dropped %ju old %s.\n", dropped, dropped == 1 ? "day" : "days");
}

static void init_result_clear(struct init_result *result)
{
	schema_info_clear(&result->info);
}

static struct error *run(struct invocation *invocation)
{
	AUTO_CLEAR(clickhouse_clear) struct clickhouse server = {0};
	AUTO_CLEAR(init_result_clear) struct init_result result = {0};
	struct init_options options = {.cluster = invocation_text(invocation, "cluster"),
				       .has_keep_for = invocation_has(invocation, "keep-for")};
	struct fleet_address address;

	if (!text_equal(invocation->operands.items[0], "init"))
		return error_hint(error_new(ERROR_USAGE, "fleet has one action, 'init'."),
				  "'tracectl push' fills the fleet, and 'tracectl report fleet:' "
				  "reads it.");
	TRY(invocation_duration(invocation, "keep-for", &options.keep_for));
	TRY(fleet_options_parse(invocation, &address));
	TRY(clickhouse_open(&address, &server));
	TRY(clickhouse_context(&server, fleet_init(&server, &options, &result)));

	AUTO(json_object_put) struct json_object *reply = json_object_new_object();

	json_set_text(reply, "database", server.url.database);
	json_set_u64(reply, "version", result.info.version);
	json_set_text(reply, "cluster", result.info.cluster);
	json_set_u64(reply, "keep_for_ns", result.info.keep_for);
	json_set_bool(reply, "expires", result.expires);
	json_set_u64(reply, "dropped_days", result.dropped_days);
	control_print(invocation, reply, print_reply);
	return NULL;
}

static const struct verb_option options[] = {
	{"cluster", 0, "NAME", "Spread the rows over the shards of this cluster"},
	{"keep-for", 0, "TIME", "Forget files this long after their end (0: never)"},
	{0},
};

const struct verb verb_fleet = {
	.name = "fleet",
	.operands = "init",
	.summary = "Create or upgrade the fleet's tables in ClickHouse",
	.details = "URL is http[s]://HOST:PORT/DATABASE. With --cluster, run it once against each\n"
		   "server. It can be run again: an option that is left out keeps its value.\n",
	.options = {options, fleet_option_table},
	.operands_min = 1,
	.operands_max = 1,
	.run = run,
};
