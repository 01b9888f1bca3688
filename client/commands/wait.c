#include "client/commands/control.h"
#include "common/base/text.h"
#include "common/base/units.h"

#define FIRST_REPLY_PATIENCE (10 * NS_PER_S)

static const struct verb_option options[] = {
	{"files", 0, "N", "Wait until it has N closed files instead"},
	{"timeout", 0, "TIME", "Fail after this long"},
	{0},
};

struct awaited {
	const char *name;
	uint64_t files;	  /* 0: its end */
	uint64_t timeout; /* a duration */
	uint64_t deadline;
};

static struct error *timed_out(const struct awaited *awaited, uint64_t files)
{
	struct short_text waited = duration_format(awaited->timeout);

	if (awaited->files)
		return error_new(ERROR_FAILED, "After %s, %s has closed %ju of %ju files.",
				 waited.text, awaited->name, (uintmax_t)files,
				 (uintmax_t)awaited->files);
	return error_new(ERROR_FAILED, "After %s, %s has not ended.", waited.text, awaited->name);
}

/* One that has stopped for new options, or for the daemon's restart, goes on afterwards. */
static bool has_ended(struct json_object *session)
{
	const char *state = json_get_text(session, "state"),
		   *reason = json_get_text(session, "reason");

	return text_equal(state, "failed") ||
	       (text_equal(state, "stopped") && !text_equal(reason, "restart") &&
		!text_equal(reason, "shutdown"));
}

/* The state of a session that has ended comes before its files, and counts them itself. */
static struct error *check_end(const struct awaited *awaited, struct json_object *session,
			       uint64_t files)
{
	files = MAX(files, json_get_u64(session, "files"));
	if (awaited->files && files >= awaited->files)
		return NULL;
	if (text_equal(json_get_text(session, "state"), "failed"))
		return error_new(ERROR_FAILED, "%s has failed: %s", awaited->name,
				 json_get_text(session, "message") ?: "see its status.");
	if (awaited->files)
		return error_new(ERROR_FAILED, "%s has ended with %ju of %ju files.", awaited->name,
				 (uintmax_t)files, (uintmax_t)awaited->files);
	return NULL;
}

static struct error *follow(const struct invocation *invocation, struct link *link,
			    const struct awaited *awaited)
{
	uint64_t files = 0, least = clock_now(CLOCK_MONOTONIC) + FIRST_REPLY_PATIENCE;

	/* The present state gets its turn, however short the timeout. */
	for (uint64_t deadline = awaited->deadline ? MAX(awaited->deadline, least) : 0;;
	     deadline = awaited->deadline) {
		AUTO(json_object_put) struct json_object *change = NULL;

		TRY(link_receive(link, deadline, &change));
		if (!change)
			return timed_out(awaited, files);

		struct json_object *session = json_get(change, "session", json_type_object);
		bool ended = has_ended(session);

		files += text_equal(json_get_text(change, "type"), "file");
		if (ended)
			TRY(check_end(awaited, session, files));
		if (ended || (awaited->files && files >= awaited->files)) {
			control_print(invocation, change, NULL);
			return NULL;
		}
	}
}

static struct error *run(struct invocation *invocation)
{
	struct awaited awaited = {.name = invocation->operands.items[0]};
	AUTO(link_close) struct link *link = NULL;

	TRY(invocation_number(invocation, "files", 1, INT64_MAX, &awaited.files));
	if (!text_equal(invocation_text(invocation, "timeout") ?: "none", "none")) {
		TRY(invocation_duration(invocation, "timeout", &awaited.timeout));
		awaited.deadline = clock_now(CLOCK_MONOTONIC) + awaited.timeout;
	}
	TRY(link_open(&invocation->address, &link));

	struct json_object *parameters = link_parameters(awaited.name);

	if (awaited.files)
		json_set_u64(parameters, "after", 0);
	TRY(link_subscribe(link, "Watch", parameters));
	return follow(invocation, link, &awaited);
}

const struct verb verb_wait = {
	.name = "wait",
	.operands = "NAME",
	.summary = "Wait until a session ends",
	.details = "It fails if the session does, or if that ends with too few files.\n",
	.options = {options},
	.operands_min = 1,
	.operands_max = 1,
	.run = run,
};
