#include "client/record/live.h"

#include "client/link/mirror.h"

#include <unistd.h>

struct error *live_set_options(struct session_options *options)
{
	TRY(session_options_set(options, "rotate-every", "none"));
	TRY(session_options_set(options, "rotate-size", "16M"));
	return session_options_set(options, "keep-files", "16");
}

static uint64_t count_records(const struct record_session *session)
{
	return json_get_u64(session->status, "samples") + json_get_u64(session->status, "lost");
}

/* It fails if the session has ended or paused meanwhile, which the next status tells. */
static void close_file(struct record_session *session)
{
	AUTO(json_object_put) struct json_object *reply = NULL;

	error_free(link_call(session->link, "Rotate", link_parameters(session->name), &reply));
}

static struct error *list_new_files(struct live_files *files, struct record_session *session,
				    const struct output *output, struct live_batch *ret)
{
	AUTO_CLEAR(mirror_result_clear) struct mirror_result local = {0};
	AUTO(json_object_put) struct json_object *reply = NULL;

	TRY(link_call(session->link, "Files", link_parameters(session->name), &reply));

	struct json_object *listed = json_get(reply, "files", json_type_array);

	TRY(record_session_gather(session, output, listed, files->end, &local));
	ret->are_copies = !session->daemon;
	VECTOR_EACH(path, &local.paths) {
		uint64_t sequence = strtoull(basename(*path), NULL, 10);

		if (sequence <= files->sequence) {
			if (ret->are_copies)
				unlink(*path);
			continue;
		}
		ret->follows_loss |= sequence > files->sequence + 1;
		files->sequence = sequence;
		strings_add(&ret->paths, *path);
	}
	for (size_t i = 0; i < json_length(listed); i++) {
		struct json_object *file = json_object_array_get_idx(listed, i);

		if (json_get_u64(file, "sequence") == files->sequence)
			files->end = json_get_time(file, "end");
	}
	return NULL;
}

struct error *live_next_batch(struct live_files *files, struct record_session *session,
			      const struct output *output, bool stop, struct live_batch *ret)
{
	TRY(record_session_check(session, &ret->is_last));
	ret->is_last |= stop;
	if (!ret->is_last && count_records(session) == files->records)
		return NULL;
	files->records = count_records(session);
	interrupts_allow(session->interrupts, INTERRUPT_UNLIMITED);
	if (ret->is_last)
		TRY(record_session_stop(session));
	else
		close_file(session);
	return list_new_files(files, session, output, ret);
}

void live_batch_clear(struct live_batch *batch)
{
	VECTOR_EACH(path, &batch->paths)
		if (batch->are_copies)
			unlink(*path);
	strings_clear(&batch->paths);
}
