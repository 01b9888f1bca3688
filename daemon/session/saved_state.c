#include "daemon/session/saved_state.h"

#include "common/protocol/strict_json.h"
#include "daemon/session/driver.h"

#include <inttypes.h>

/* Raised only for a change that an older daemon would misread. A new field is none. */
#define STATE_VERSION 1
#define REFRESH_INTERVAL (60 * NS_PER_S)

static char *encode(struct session *session)
{
	AUTO(json_object_put) struct json_object *state = json_object_new_object();
	const struct run *run = session->run;

	json_set_u64(state, "version", STATE_VERSION);
	json_set_time(state, "saved", clock_now(CLOCK_REALTIME));
	json_set_bool(state, "configured", session->configured);
	json_set_u64(state, "last_sequence", session->archive.last_sequence);
	run_add_json(run, state);
	json_set_bool(state, "paused", run->pauses & PAUSE_REQUEST);
	json_set_bool(state, "transient", run->transient);
	json_set_u64(state, "filed_samples", run->filed_samples);
	json_set_u64(state, "filed_lost", run->filed_lost);
	json_set(state, "births", task_identities_to_json(&run->identities));
	json_set(state, "holds", holds_to_json(&session->archive.holds));
	session_announce(session, (struct session_event){.kind = SESSION_SAVING, .saved = state});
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
	session->run->pauses = json_get_bool(state, "paused") ? PAUSE_REQUEST : 0;
	session->run->transient = json_get_bool(state, "transient");
	session->run->filed_samples = json_get_u64(state, "filed_samples");
	session->run->filed_lost = json_get_u64(state, "filed_lost");
	task_identities_from_json(json_get(state, "births", json_type_object),
				  &session->run->identities);
	holds_from_json(json_get(state, "holds", json_type_array), &session->archive.holds);
	session_announce(session, (struct session_event){.kind = SESSION_LOADED, .saved = state});
	return NULL;
}

struct error *saved_state_load(struct session *session, uint64_t *ret_saved)
{
	AUTO_CLEAR(buffer_clear) struct buffer text = {0};

	TRY(storage_read_state(session->table->storage, session->name, &text));
	return decode(session, &text, ret_saved);
}

static bool is_worth_saving(const struct session *session)
{
	/* A save behind the removal would bring the session back. */
	if (!session->run || session->phase == PHASE_REMOVING || session->table->private)
		return false;
	/* The state that this daemon could not use may suit another version. */
	return session->run->end_reason != END_STATE_LOST;
}

static void begin_save(struct session *session)
{
	if (session->saving.writing || session->saving.done == session->saving.wanted)
		return;
	if (!is_worth_saving(session)) {
		session->saving.done = session->saving.wanted;
		return;
	}
	session->saving.writing = session->saving.wanted;
	session->saving.time = clock_now(CLOCK_MONOTONIC);
	session->table->driver->save(session, encode(session));
}

void saved_state_on_written(struct session *session, struct error *error)
{
	session->saving.done = session->saving.writing;
	session->saving.writing = 0;
	session->saving.failed = error != NULL;
	if (error) {
		session_warn(session, error->message);
		error_free(error);
		session_announce(session, (struct session_event){.kind = SESSION_SAVE_FAILED});
	}
	begin_save(session);
}

void saved_state_update(struct session *session)
{
	session->saving.wanted++;
	begin_save(session);
}

void saved_state_refresh(struct session *session)
{
	bool is_old = clock_now(CLOCK_MONOTONIC) - session->saving.time >= REFRESH_INTERVAL;

	if (!session->saving.writing && (session->saving.failed || (session->collector && is_old)))
		saved_state_update(session);
}
