#include "daemon/policy/metrics.h"

#include "daemon/binaries/catalog.h"
#include "daemon/policy/data_size.h"

#include <inttypes.h>

static uint64_t count_files(const struct session *session)
{
	return session->archive.files.count;
}

static uint64_t count_bytes(const struct session *session)
{
	return session->archive.bytes;
}

static uint64_t count_held_bytes(const struct session *session)
{
	return session->archive.ranks[RANK_HELD].bytes;
}

static uint64_t start_time(const struct session *session)
{
	return session->run->started / NS_PER_S;
}

static uint64_t paused_for_disk(const struct session *session)
{
	return session_is_paused_for(session, PAUSE_DISK);
}

static const struct session_metric {
	const char *name, *type, *help;
	uint64_t (*value)(const struct session *session);
} session_metrics[] = {
	{"session_files", "gauge", "Closed files on disk.", count_files},
	{"session_size_bytes", "gauge", "Size of the closed files on disk.", count_bytes},
	{"session_held_bytes", "gauge", "Size of those that are held.", count_held_bytes},
	{"session_start_time_seconds", "gauge", "When the session started.", start_time},
	{"session_disk_paused", "gauge", "1 while it waits for the disk.", paused_for_disk},
};

static void add_heading(struct buffer *out, const char *name, const char *type, const char *help)
{
	buffer_printf(out, "# HELP tracerd_%s %s\n# TYPE tracerd_%s %s\n", name, help, name, type);
}

static void add_gauge(struct buffer *out, const char *name, const char *help, uint64_t value)
{
	add_heading(out, name, "gauge", help);
	buffer_printf(out, "tracerd_%s %" PRIu64 "\n", name, value);
}

/* A session's name holds nothing that a label would have to escape. */
static void add_value(struct buffer *out, const char *name, const struct session *session,
		      uint64_t value)
{
	buffer_printf(out, "tracerd_%s{session=\"%s\"} %" PRIu64 "\n", name, session->name, value);
}

static void add_states(struct buffer *out, const struct session_table *sessions)
{
	size_t counts[SESSION_STATE_COUNT];

	sessions_count_states(sessions, counts);
	add_heading(out, "sessions", "gauge", "Sessions in each state.");
	for (enum session_state state = 0; state < SESSION_STATE_COUNT; state++)
		buffer_printf(out, "tracerd_sessions{state=\"%s\"} %zu\n",
			      session_state_name(state), counts[state]);
	add_heading(out, "session_state", "gauge", "1 for the state that the session is in.");
	SESSIONS_EACH(session, sessions)
		for (enum session_state state = 0; session->run && state < SESSION_STATE_COUNT;
		     state++)
			buffer_printf(out,
				      "tracerd_session_state{session=\"%s\",state=\"%s\"} %d\n",
				      session->name, session_state_name(state),
				      session->run->state == state);
}

static void add_totals(struct buffer *out, const struct session_table *sessions)
{
	const struct total_field *field;

	for (size_t i = 0; (field = total_field_at(i)); i++) {
		AUTO_FREE char *name = xasprintf("session_%s_total", field->metric);

		add_heading(out, name, "counter", field->help);
		SESSIONS_EACH(session, sessions)
			if (session->run)
				add_value(out, name, session, run_total(session->run, field));
	}
}

static void add_policy_metrics(struct buffer *out, struct policy *policy)
{
	for (const struct policy_metric *metric = policy->type->metrics; metric && metric->name;
	     metric++) {
		add_heading(out, metric->name, metric->type, metric->help);
		SESSIONS_EACH(session, policy->sessions)
			if (session->run)
				add_value(out, metric->name, session,
					  metric->value(policy, session));
	}
}

char *metrics_text(const struct session_table *sessions, const struct policies *policies)
{
	struct buffer out = {0};

	add_heading(&out, "build_info", "gauge", "The daemon's version.");
	buffer_add_text(&out, "tracerd_build_info{version=\"" TRACERD_VERSION "\"} 1\n");
	add_gauge(&out, "data_size_bytes", "What counts towards max-size.", data_size(sessions));
	add_gauge(&out, "store_size_bytes", "Size of the stored binaries.",
		  catalog_store_size(sessions->catalog));
	add_states(&out, sessions);
	add_totals(&out, sessions);
	for (size_t i = 0; i < ARRAY_SIZE(session_metrics); i++) {
		const struct session_metric *metric = &session_metrics[i];

		add_heading(&out, metric->name, metric->type, metric->help);
		SESSIONS_EACH(session, sessions)
			if (session->run)
				add_value(&out, metric->name, session, metric->value(session));
	}
	VECTOR_EACH(policy, policies)
		add_policy_metrics(&out, *policy);
	return buffer_take(&out);
}
