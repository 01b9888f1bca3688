#include "client/record/take.h"

#include "client/link/mirror.h"
#include "client/link/private_daemon.h"
#include "common/base/log.h"
#include "common/base/text.h"
#include "common/base/units.h"

#include <signal.h>
#include <unistd.h>

/* Calls a method that takes the session's name, and keeps the status if the reply has one. */
static struct error *call(struct take *take, const char *method, struct json_object *parameters)
{
	AUTO(json_object_put) struct json_object *reply = NULL;

	TRY(link_call(take->link, method, parameters, &reply));

	struct json_object *session = json_get(reply, "session", json_type_object);
	struct json_object *warnings = json_get(session, "warnings", json_type_array);

	if (session) {
		json_object_put(take->session);
		take->session = json_object_get(session);
	}
	for (; take->warnings_shown < json_length(warnings); take->warnings_shown++)
		log_warning("%s", json_object_get_string(
					  json_object_array_get_idx(warnings, take->warnings_shown))
					  ?: "");
	return NULL;
}

struct error *take_connect(struct take *take, const struct link_address *address,
			   const struct output *output)
{
	if (!address)
		return private_daemon_start(output->workspace, output->binaries, &take->daemon,
					    &take->link);

	/* ssh inherits this, and so outlives the Ctrl-C that ends the recording. */
	sighandler_t before = signal(SIGINT, SIG_IGN);
	struct error *error = link_open(address, &take->link);

	signal(SIGINT, before);
	return error;
}

struct error *take_start(struct take *take, const struct session_options *options)
{
	struct json_object *parameters = session_options_given_json(options);
	AUTO_FREE char *name = xasprintf("record-%u-%d-%ju", getuid(), getpid(),
					 (uintmax_t)(clock_now(CLOCK_REALTIME) / NS_PER_S));

	json_set_text(parameters, "name", name);
	TRY(call(take, "Start", parameters));
	take->name = MOVE(name);
	take->first_file_only = options->triggers.count;
	return NULL;
}

struct error *take_check(struct take *take, bool *ret_ended)
{
	TRY(call(take, "Status", link_parameters(take->name)));

	const char *state = json_get_text(take->session, "state");

	*ret_ended = text_equal(state, "stopped") || text_equal(state, "failed");
	return NULL;
}

/* The local paths of the session's files. */
static struct error *gather(struct take *take, const struct output *output,
			    struct json_object *files, struct mirror_result *ret)
{
	struct mirror_request request = {
		.session = take->name, .directory = output->workspace, .store = output->binaries};

	if (!take->daemon)
		return mirror_update(take->link, &request, ret);
	/* The reply's own paths went through JSON, which can't hold every directory's name. */
	for (size_t i = 0; i < json_length(files); i++)
		VECTOR_PUSH(&ret->paths,
			    xasprintf("%s/sessions/%s/%s", output->workspace, take->name,
				      json_get_text(json_object_array_get_idx(files, i), "name")));
	return NULL;
}

static struct error *move_files(struct take *take, struct output *output)
{
	AUTO_CLEAR(mirror_result_clear) struct mirror_result local = {0};
	AUTO(json_object_put) struct json_object *reply = NULL;

	TRY(call(take, "Stop", link_parameters(take->name)));
	TRY(link_call(take->link, "Files", link_parameters(take->name), &reply));

	struct json_object *files = json_get(reply, "files", json_type_array);

	TRY(gather(take, output, files, &local));
	for (size_t i = 0; i < local.paths.count && !(i && take->first_file_only); i++)
		TRY(output_publish(output, local.paths.items[i], i));
	if (json_length(files)) {
		take->file = json_object_get(json_object_array_get_idx(files, 0));
		json_set_text(take->file, "path", output->path);
	}
	return NULL;
}

struct error *take_save(struct take *take, struct output *output)
{
	struct error *error = move_files(take, output);

	if (error) {
		output->keep = take->daemon;
		if (!take->daemon)
			log_info("What was recorded stays in the session %s.", take->name);
		free(MOVE(take->name));
		return error;
	}
	if (text_equal(json_get_text(take->session, "state"), "failed"))
		return error_new(ERROR_FAILED, "The recording failed%s: %s",
				 take->file ? ", and only its beginning is saved" : "",
				 json_get_text(take->session, "message") ?: "no reason was given.");
	if (text_equal(json_get_text(take->file, "reason"), "disk"))
		return error_hint(
			error_new(ERROR_FAILED,
				  "The recording is cut short: the disk was full, or failed."),
			"Make room, or record less.");
	return take->file ? NULL : error_new(ERROR_FAILED, "Nothing was recorded.");
}

void take_clear(struct take *take)
{
	if (take->name && !take->daemon) {
		struct error *error = call(take, "Stop", link_parameters(take->name));

		error = error ?: call(take, "Remove", link_parameters(take->name));
		log_and_free(LOG_WARNING, take->name, error);
	}
	link_close(take->link);
	private_daemon_stop(&take->daemon);
	json_object_put(take->session);
	json_object_put(take->file);
	free(take->name);
	*take = (struct take){0};
}
