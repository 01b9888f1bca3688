/* The protocol's Session, File, Trigger and Descriptor. */
#pragma once

#include "daemon/session/session.h"

struct json_object *session_record(const struct session *session);
/* Any thread. `hold` is NULL for a file that is not held. */
struct json_object *file_record(const struct storage *storage, const char *session,
				const struct file_info *file, const struct hold *hold,
				bool with_binaries);
/* The same for a file as it stands in the session now. */
struct json_object *session_file_record(const struct session *session, const struct file_info *file,
					bool with_binaries);
/* NULL, which is JSON's null, when no trigger fired. */
struct json_object *trigger_record(const struct trigger_note *trigger);
struct json_object *descriptor_record(const struct descriptor_info *descriptor);

/* An object that prints as this JSON text. */
struct json_object *record_from_text(const char *text);
/* An object with one member. Takes the value. */
struct json_object *record_with(const char *key, struct json_object *value);
