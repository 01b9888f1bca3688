#include "daemon/session/saved_state.h"

#include "common/base/text.h"
#include "common/protocol/strict_json.h"
#include "daemon/session/disk_watch.h"
#include "daemon/session/operation.h"

#include <inttypes.h>

/* Raised only for a change that an older daemon would misread. A new field is none. */
#define STATE_VERSION 1
#define REFRESH_INTERVAL (60 * NS_PER_S)

struct save {
	struct session *session;
	uint64_t change;
	char *text;
};

static char *encode(const struct session *session)
{
	AUTO(json_object_put) struct json_object *state = json_object_new_object();
	const struct run *run = session->run;

	json_set_u64(state, "version", STATE_VERSION);
	json_set_time(state, "saved", clock_now(CLOCK_REALTIME));
	json_set_bool(state, "configured", session->configured);
	json_set_u64(state, "last_sequence", session->archive.last_sequence);
	json_set_u64(state, "delivered", session->on_file.delivered);
	run_add_json(run, state);
	json_set_bool(state, "paused", run->paused);
	json_set_u64(state, "filed_samples", run->filed_samples);
	json_set_u64(state, "filed_lost", run->filed_lost);
	json_set(state, "births", task_identities_to_json(&run->identities));
	return xasprintf("%s\n", json_line(state));
}

static struct error *decode(struct session *session, const struct buffer *text, uint64_t *ret_saved)
{
	AUTO(json_object_put) struct json_object *state = NULL;

	TRY(json_parse_object(text->data, text->size, &state));

	uint64_t version = json_get_u64(state, "version");

	if (version != STATE_VERSION)
		return error_new(ERROR_UNSUPPORTED,
				 "It has version %" PRIu64 ", and this tracerd reads version %d.",
				 version, STATE_VERSION);
	TRY(run_from_json(state, &session->run));
	*ret_saved = json_get_time(state, "saved");
	session->configured = json_get_bool(state, "configured");
	session->archive.last_sequence = json_get_u64(state, "last_sequence");
	session->on_file.delivered = json_get_u64(state, "delivered");
	session->run->paused = json_get_bool(state, "paused");
	session->run->filed_samples = json_get_u64(state, "filed_samples");
	session->run->filed_lost = json_get_u64(state, "filed_lost");
	task_identities_from_json(json_get(state, "births", json_type_object),
				  &session->run->identities);
	return NULL;
}

struct error *saved_state_load(struct session *session, uint64_t *ret_saved)
{
	AUTO_CLEAR(buffer_clear) struct buffer text = {0};

	TRY(storage_read_state(session->service->storage, session->name, &text));
	return decode(session, &text, ret_saved);
}

static struct error *write_state(void *context)
{
	const struct save *save = context;

	return storage_write_state(save->session->service->storage, save->session->name,
				   save->text);
}

static void begin_save(struct session *session);

static void on_written(void *context, struct error *error)
{
	AUTO_FREE struct save *save = context;
	struct session *session = save->session;

	free(save->text);
	session->saving.busy = false;
	session->saving.done = save->change;
	session->saving.failed = error != NULL;
	if (error) {
		session_warn(session, error->message);
		error_free(error);
		disk_watch_wake(session->service->disk_watch);
	}
	begin_save(session);
	operations_advance(session);
}

static bool is_worth_saving(const struct session *session)
{
	/* A save behind the removal would bring the session back. */
	if (!session->run || session->removing || session->service->setup.private)
		return false;
	/* The state that this daemon could not use may suit another version. */
	return !text_equal(session->run->reason, REASON_STATE_LOST);
}

static void begin_save(struct session *session)
{
	if (session->saving.busy || session->saving.done == session->saving.wanted)
		return;
	if (!is_worth_saving(session)) {
		session->saving.done = session->saving.wanted;
		return;
	}

	struct save save = {session, session->saving.wanted, encode(session)};

	session->saving.busy = true;
	session->saving.time = clock_now(CLOCK_MONOTONIC);
	worker_submit(session->service->disk, write_state, on_written,
		      xmemdup(&save, sizeof(save)));
}

void saved_state_update(struct session *session)
{
	session->saving.wanted++;
	begin_save(session);
}

void saved_state_refresh(struct session *session)
{
	bool is_old = clock_now(CLOCK_MONOTONIC) - session->saving.time >= REFRESH_INTERVAL;

	if (!session->saving.busy && (session->saving.failed || (session->collector && is_old)))
		saved_state_update(session);
}
