#include "common/base/json.h"

#include "common/base/text.h"
#include "common/base/units.h"

struct json_object *json_text(const char *text)
{
	if (!text)
		return NULL;

	AUTO_FREE char *valid = text_valid_utf8(text);

	return json_object_new_string(valid);
}

struct json_object *json_texts(const struct strings *strings)
{
	struct json_object *array = json_object_new_array();

	VECTOR_EACH(text, strings)
		json_object_array_add(array, json_text(*text));
	return array;
}

void json_set(struct json_object *object, const char *key, struct json_object *value)
{
	json_object_object_add(object, key, value);
}

void json_set_text(struct json_object *object, const char *key, const char *text)
{
	json_set(object, key, json_text(text));
}

void json_set_u64(struct json_object *object, const char *key, uint64_t value)
{
	json_set(object, key, json_object_new_uint64(value));
}

void json_set_int(struct json_object *object, const char *key, int64_t value)
{
	json_set(object, key, json_object_new_int64(value));
}

void json_set_bool(struct json_object *object, const char *key, bool value)
{
	json_set(object, key, json_object_new_boolean(value));
}

void json_set_time(struct json_object *object, const char *key, uint64_t wall_ns)
{
	json_set(object, key, wall_ns ? json_text(time_format(wall_ns).text) : NULL);
}

struct json_object *json_get(struct json_object *object, const char *key, enum json_type type)
{
	struct json_object *value = json_object_object_get(object, key);

	return json_object_is_type(value, type) ? value : NULL;
}

const char *json_get_text(struct json_object *object, const char *key)
{
	return json_object_get_string(json_get(object, key, json_type_string));
}

uint64_t json_get_u64(struct json_object *object, const char *key)
{
	return json_object_get_uint64(json_get(object, key, json_type_int));
}

int64_t json_get_int(struct json_object *object, const char *key)
{
	return json_object_get_int64(json_get(object, key, json_type_int));
}

bool json_get_bool(struct json_object *object, const char *key)
{
	return json_object_get_boolean(json_get(object, key, json_type_boolean));
}

uint64_t json_get_time(struct json_object *object, const char *key)
{
	const char *text = json_get_text(object, key);
	uint64_t wall_ns = 0;

	if (text)
		error_free(time_parse(text, &wall_ns));
	return wall_ns;
}

size_t json_length(struct json_object *array)
{
	return json_object_is_type(array, json_type_array) ? json_object_array_length(array) : 0;
}

const char *json_line(struct json_object *object)
{
	return json_object_to_json_string_ext(object, JSON_C_TO_STRING_PLAIN |
							      JSON_C_TO_STRING_NOSLASHESCAPE);
}

struct json_object *json_add_array(struct json_object *object, const char *key)
{
	struct json_object *array = json_object_new_array();

	json_set(object, key, array);
	return array;
}
