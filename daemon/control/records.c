#include "daemon/control/records.h"

#include "common/base/text.h"
#include "daemon/binaries/catalog.h"

#include <inttypes.h>
#include <stdio.h>

struct json_object *record_with(const char *key, struct json_object *value)
{
	struct json_object *record = json_object_new_object();

	json_set(record, key, value);
	return record;
}

struct json_object *record_from_text(const char *text)
{
	struct json_object *record = json_object_new_object();

	json_object_set_serializer(record, json_object_userdata_to_json_string, xstrdup(text),
				   json_object_free_userdata);
	return record;
}

struct json_object *session_record(const struct session *session)
{
	struct json_object *record = record_with("name", json_text(session->name));
	AUTO_FREE char *stalled =
		session_is_active(session)
			? catalog_stalled_file(session->table->catalog, session->name)
			: NULL;

	json_set_text(record, "origin", session->configured ? "config" : "request");
	run_add_json(session->run, record);
	json_set_u64(record, "files", session->archive.files.count);
	json_set_u64(record, "bytes", session->archive.bytes);
	json_set_u64(record, "held_files", session->archive.ranks[RANK_HELD].count);
	json_set_u64(record, "held_bytes", session->archive.ranks[RANK_HELD].bytes);
	json_set_bool(record, "stalled", stalled);
	json_set_text(record, "stalled_file", stalled);
	json_set(record, "fleet", NULL);
	session_announce((struct session *)session,
			 (struct session_event){.kind = SESSION_DESCRIBING, .status = record});
	return record;
}

static struct json_object *id_or_null(int id)
{
	return id < 0 ? NULL : json_object_new_int(id);
}

static struct json_object *seconds(uint64_t ns)
{
	char text[32];

	snprintf(text, sizeof(text), "%" PRIu64 ".%09" PRIu64, (uint64_t)(ns / NS_PER_S),
		 (uint64_t)(ns % NS_PER_S));
	return json_object_new_double_s((double)ns / NS_PER_S, text);
}

struct json_object *trigger_record(const struct trigger_note *trigger)
{
	if (!trigger || !trigger->text[0])
		return NULL;

	struct json_object *record = record_with("text", json_text(trigger->text));

	json_set_time(record, "time", trigger->wall);
	json_set(record, "pid", id_or_null(trigger->pid));
	json_set(record, "tid", id_or_null(trigger->tid));
	json_set(record, "call_duration",
		 trigger->call_start ? seconds(trigger->time - trigger->call_start) : NULL);
	json_set(record, "covers_call",
		 trigger->call_start ? json_object_new_boolean(trigger->covers_call) : NULL);
	json_set_u64(record, "suppressed", trigger->suppressed);
	json_set(record, "freeze_delay", seconds(trigger->freeze_delay));
	return record;
}

struct json_object *file_record(const struct storage *storage, const char *session,
				const struct file_info *file, const struct hold *hold,
				bool with_binaries)
{
	AUTO_FREE char *path = storage_file_path(storage, session, file->name);
	struct json_object *record = record_with("name", json_text(file->name));
	bool is_open = text_ends_with(file->name, FILE_OPEN_SUFFIX);

	json_set_u64(record, "sequence", file->sequence);
	json_set_text(record, "path", path);
	json_set_u64(record, "bytes", file->bytes);
	json_set_time(record, "start", file->start);
	json_set_time(record, "end", file->end);
	json_set_u64(record, "samples", file->samples);
	json_set_u64(record, "lost", file->lost);
	if (with_binaries)
		json_set(record, "binaries", json_texts(&file->binaries));
	json_set(record, "trigger", trigger_record(&file->trigger));
	json_set_text(record, "reason", is_open ? NULL : file_reason_name(file->reason));
	json_set_bool(record, "held", hold);
	json_set_text(record, "note", hold ? hold->note : NULL);
	return record;
}

struct json_object *session_file_record(const struct session *session, const struct file_info *file,
					bool with_binaries)
{
	return file_record(session->table->storage, session->name, file,
			   holds_find(&session->archive.holds, file->sequence), with_binaries);
}

struct json_object *descriptor_record(const struct descriptor_info *descriptor)
{
	struct json_object *record = record_with("fd", json_object_new_int(descriptor->fd));

	json_set_text(record, "event", descriptor->event);
	json_set_int(record, "tid", descriptor->tid);
	json_set_int(record, "cpu", descriptor->cpu);
	json_set_bool(record, "mapped", descriptor->mapped);
	json_set(record, "output_to", id_or_null(descriptor->output_to));
	return record;
}
