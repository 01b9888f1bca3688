#include "client/record/session.h"

#include "client/link/private_daemon.h"
#include "common/base/file.h"
#include "common/base/log.h"
#include "common/base/text.h"
#include "common/base/units.h"

#include <signal.h>
#include <unistd.h>

/* The daemon's main thread waits for nothing, so one that is silent for this long is stuck. */
#define STATUS_PATIENCE (3 * NS_PER_S)

#define SET_LOCKED(session, field, value)                                                          \
	do {                                                                                       \
		pthread_mutex_lock(&(session)->lock);                                              \
		(session)->field = (value);                                                        \
		pthread_mutex_unlock(&(session)->lock);                                            \
	} while (0)

/* Calls a method that takes the session's name, and keeps the status if the reply has one. */
static struct error *call(struct record_session *session, const char *method,
			  struct json_object *parameters)
{
	AUTO(json_object_put) struct json_object *reply = NULL;

	TRY(link_call(session->link, method, parameters, &reply));

	struct json_object *status = json_get(reply, "session", json_type_object);
	struct json_object *warnings = json_get(status, "warnings", json_type_array);

	if (status) {
		json_object_put(session->status);
		session->status = json_object_get(status);
	}
	for (; session->warnings_shown < json_length(warnings); session->warnings_shown++)
		log_warning("%s", json_object_get_string(json_object_array_get_idx(
					  warnings, session->warnings_shown))
					  ?: "");
	return NULL;
}

static struct error *open_link(const struct link_address *address, struct link **ret)
{
	/* ssh inherits this, and so outlives the Ctrl-C that ends the recording. */
	sighandler_t before = signal(SIGINT, SIG_IGN);
	struct error *error = link_open(address, ret);

	signal(SIGINT, before);
	return error;
}

struct error *record_session_connect(struct record_session *session,
				     const struct link_address *address,
				     const struct output *output)
{
	struct link *link = NULL;
	pid_t daemon = 0;

	SET_LOCKED(session, workspace, output->workspace);
	TRY(address ? open_link(address, &link)
		    : private_daemon_start(output->workspace, output->binaries, &daemon, &link));
	SET_LOCKED(session, daemon, daemon);
	SET_LOCKED(session, link, link);
	return NULL;
}

struct error *record_session_start(struct record_session *session,
				   const struct session_options *options)
{
	struct json_object *parameters = session_options_given_json(options);
	AUTO_FREE char *name = xasprintf("record-%u-%d-%ju", getuid(), getpid(),
					 (uintmax_t)(clock_now(CLOCK_REALTIME) / NS_PER_S));

	json_set_text(parameters, "name", name);
	if (session->disposable && !session->daemon)
		json_set_bool(parameters, "transient", true);
	SET_LOCKED(session, name, name);

	struct error *error = call(session, "Start", parameters);

	SET_LOCKED(session, name, error ? NULL : MOVE(name));
	SET_LOCKED(session, has_recording, !error && !session->disposable);
	session->first_file_only = options->triggers.count;
	return error;
}

struct error *record_session_check(struct record_session *session, bool *ret_ended)
{
	interrupts_allow(session->interrupts, STATUS_PATIENCE);
	TRY(call(session, "Status", link_parameters(session->name)));

	const char *state = json_get_text(session->status, "state");

	*ret_ended = text_equal(state, "stopped") || text_equal(state, "failed");
	return NULL;
}

struct error *record_session_stop(struct record_session *session)
{
	return call(session, "Stop", link_parameters(session->name));
}

struct error *record_session_failure(const struct record_session *session)
{
	if (!text_equal(json_get_text(session->status, "state"), "failed"))
		return NULL;
	return error_new(ERROR_FAILED, "The recording failed%s: %s",
			 session->file ? ", and only its beginning is saved" : "",
			 json_get_text(session->status, "message") ?: "no reason was given.");
}

struct error *record_session_gather(struct record_session *session, const struct output *output,
				    struct json_object *files, uint64_t since,
				    struct mirror_result *ret)
{
	struct mirror_request request = {.session = session->name,
					 .directory = output->workspace,
					 .store = output->binaries,
					 .since = since};

	if (!session->daemon)
		return mirror_update(session->link, &request, ret);
	/* The reply's own paths went through JSON, which can't hold every directory's name. */
	for (size_t i = 0; i < json_length(files); i++)
		VECTOR_PUSH(&ret->paths,
			    xasprintf("%s/sessions/%s/%s", output->workspace, session->name,
				      json_get_text(json_object_array_get_idx(files, i), "name")));
	return NULL;
}

static struct error *move_files(struct record_session *session, struct output *output)
{
	AUTO_CLEAR(mirror_result_clear) struct mirror_result local = {0};
	AUTO(json_object_put) struct json_object *reply = NULL;
	bool ended;

	/* Saving may rightly take long, but only a daemon that answers is worth waiting for. */
	TRY(record_session_check(session, &ended));
	interrupts_allow(session->interrupts, INTERRUPT_UNLIMITED);
	TRY(record_session_stop(session));
	TRY(link_call(session->link, "Files", link_parameters(session->name), &reply));

	struct json_object *files = json_get(reply, "files", json_type_array);

	TRY(record_session_gather(session, output, files, 0, &local));
	for (size_t i = 0; i < local.paths.count && !(i && session->first_file_only); i++)
		TRY(output_publish(output, local.paths.items[i], i, session->interrupts));
	if (json_length(files)) {
		session->file = json_object_get(json_object_array_get_idx(files, 0));
		json_set_text(session->file, "path", output->path);
	}
	return NULL;
}

static void forget_name(struct record_session *session)
{
	AUTO_FREE char *name = session->name;

	SET_LOCKED(session, name, NULL);
}

struct error *record_session_save(struct record_session *session, struct output *output)
{
	struct error *error = move_files(session, output);

	SET_LOCKED(session, has_recording, error && session->daemon);
	if (error) {
		output->keep = session->daemon;
		if (!session->daemon)
			log_info("What was recorded stays in the session %s.", session->name);
		forget_name(session);
		return error;
	}
	TRY(record_session_failure(session));
	if (text_equal(json_get_text(session->file, "reason"), "disk"))
		return error_hint(
			error_new(ERROR_FAILED,
				  "The recording is cut short: the disk was full, or failed."),
			"Make room, or record less.");
	return session->file ? NULL : error_new(ERROR_FAILED, "Nothing was recorded.");
}

void record_session_clear(struct record_session *session)
{
	if (session->name && !session->daemon) {
		struct error *error = record_session_stop(session);

		error = error ?: call(session, "Remove", link_parameters(session->name));
		log_and_free(LOG_WARNING, session->name, error);
	}
	forget_name(session);

	struct link *link = session->link;
	pid_t daemon = session->daemon;

	SET_LOCKED(session, link, NULL);
	SET_LOCKED(session, daemon, 0);
	link_close(link);
	private_daemon_stop(&daemon);
	SET_LOCKED(session, workspace, NULL);
	json_object_put(MOVE(session->status));
	json_object_put(MOVE(session->file));
}

void record_session_abandon(void *context)
{
	struct record_session *session = context;

	/* It stays locked, which holds the main thread if that wakes up meanwhile. */
	pthread_mutex_lock(&session->lock);
	if (session->name && !session->daemon) {
		link_post(session->link, "Stop", link_parameters(session->name));
		if (session->has_recording)
			log_warning("Interrupted. What was recorded stays in the session %s.",
				    session->name);
		else
			link_post(session->link, "Remove", link_parameters(session->name));
	} else if (session->has_recording) {
		log_warning("Interrupted. What was recorded is in %s.", session->workspace);
		return;
	}
	if (session->daemon)
		kill(session->daemon, SIGKILL);
	if (session->workspace)
		error_free(directory_remove(AT_FDCWD, session->workspace));
}
