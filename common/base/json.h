/* Building json-c objects whose text is always valid UTF-8, and reading fields with a default. */
#pragma once

#include "common/base/memory.h"

#include <json.h>

DEFINE_CLEANUP(struct json_object, json_object_put)

/* NULL gives JSON's null. */
struct json_object *json_text(const char *text);
struct json_object *json_texts(const struct strings *strings);

/* Takes `value`. */
void json_set(struct json_object *object, const char *key, struct json_object *value);
void json_set_text(struct json_object *object, const char *key, const char *text);
void json_set_u64(struct json_object *object, const char *key, uint64_t value);
void json_set_int(struct json_object *object, const char *key, int64_t value);
void json_set_bool(struct json_object *object, const char *key, bool value);
/* RFC 3339; 0 gives null. */
void json_set_time(struct json_object *object, const char *key, uint64_t wall_ns);

/* A field that is missing or of another type gives NULL, 0 or false. Results are borrowed. */
struct json_object *json_get(struct json_object *object, const char *key, enum json_type type);
const char *json_get_text(struct json_object *object, const char *key);
uint64_t json_get_u64(struct json_object *object, const char *key);
int64_t json_get_int(struct json_object *object, const char *key);
bool json_get_bool(struct json_object *object, const char *key);
uint64_t json_get_time(struct json_object *object, const char *key);
/* 0 for anything but an array. */
size_t json_length(struct json_object *array);

/* One line, owned by the object. */
const char *json_line(struct json_object *object);

/* Sets the key to a new, empty array, which the object owns. */
struct json_object *json_add_array(struct json_object *object, const char *key);
