#include "client/recording/tracepoints.h"

#include "client/recording/tracepoint_format.h"
#include "common/base/hash.h"
#include "common/base/log.h"
#include "common/base/text.h"
#include "common/probes/fields.h"

#include <inttypes.h>

#define UNREADABLE_VALUE "[unreadable]"

/* One for each distinct format, however many files have it. */
struct tracepoint {
	struct tracepoints *owner;
	struct parsed_format format;
	char *format_text;
	bool is_own_probe; /* with the fields of common/probes/fields.h */
	UT_hash_handle hh;
};

struct tracepoints {
	const struct recorded_sample *sample; /* that was decoded last */
	struct tracepoint *by_text;
	struct tracepoint missing; /* stands for any format that a file lacks */
	struct flat_map by_file_and_id;
	bool warned;
	struct trace_seq printed;
	struct buffer listed;
	size_t size; /* of the sample in `bytes`, which are zero after it */
	uint8_t bytes[TRACEPOINT_BYTES_MAX];
};

static void tracepoint_free(struct tracepoint *tracepoint)
{
	tep_free(tracepoint->format.handle);
	free(tracepoint->format_text);
	free(tracepoint);
}

struct tracepoints *tracepoints_new(void)
{
	struct tracepoints *tracepoints = NEW(struct tracepoints);

	trace_seq_init(&tracepoints->printed);
	return tracepoints;
}

void tracepoints_free(struct tracepoints *tracepoints)
{
	HASH_DESTROY(tracepoints->by_text, tracepoint_free);
	flat_map_clear(&tracepoints->by_file_and_id);
	trace_seq_destroy(&tracepoints->printed);
	buffer_clear(&tracepoints->listed);
	free(tracepoints);
}

static char *name_kernel_address(void *context, unsigned long long *address, char **module)
{
	const struct tracepoints *tracepoints = context;
	const struct location *location = sample_kernel_location(tracepoints->sample, *address);

	if (!location->function->named)
		return NULL;
	*address -= location->address - location->start;
	*module = NULL;
	return (char *)location->function->name;
}

static struct tracepoint *load(struct tracepoints *tracepoints,
			       const struct recorded_sample *sample)
{
	struct tracepoint_format format;
	struct tracepoint *tracepoint;

	if (!tracing_data_find(&sample->file->info->tracing_data, sample->attr->config, &format))
		return &tracepoints->missing;

	AUTO_FREE char *text = xstrndup((const char *)format.text.at, format.text.left);

	HASH_FIND_STR(tracepoints->by_text, text, tracepoint);
	if (tracepoint)
		return tracepoint;
	tracepoint = NEW(struct tracepoint);
	tracepoint->owner = tracepoints;
	tracepoint->format = tracepoint_format_parse(&format);
	tracepoint->format_text = MOVE(text);
	tracepoint->is_own_probe = text_after(format.system, PROBE_SYSTEM_PREFIX);
	if (tracepoint->format.event)
		tep_set_function_resolver(tracepoint->format.handle, name_kernel_address,
					  tracepoints);
	HASH_ADD_KEYPTR(hh, tracepoints->by_text, tracepoint->format_text,
			strlen(tracepoint->format_text), tracepoint);
	return tracepoint;
}

/* A dynamic field holds the place and length of its bytes. One of size 0 runs to the end. */
static struct cursor field_bytes(const struct tracepoints *tracepoints,
				 const struct tep_format_field *field)
{
	struct cursor sample = cursor_over(tracepoints->bytes, tracepoints->size), rest = sample;

	cursor_bytes(&rest, (uint64_t)field->offset);

	struct cursor own = cursor_slice(&rest, field->size ? (uint64_t)field->size : rest.left);

	if (!(field->flags & TEP_FIELD_IS_DYNAMIC) || own.failed)
		return own;

	uint64_t start = cursor_u16(&own), length = cursor_u16(&own);

	if (field->flags & TEP_FIELD_IS_RELATIVE)
		start += (uint64_t)field->offset + (uint64_t)field->size;
	cursor_bytes(&sample, own.failed ? UINT64_MAX : start);
	return cursor_slice(&sample, length);
}

static bool sample_fits(const struct tracepoints *tracepoints, const struct tep_event *event)
{
	for (const struct tep_format_field *field = event->format.fields; field;
	     field = field->next)
		if (field_bytes(tracepoints, field).failed)
			return false;
	return true;
}

struct tracepoint *tracepoints_decode(struct tracepoints *tracepoints,
				      const struct recorded_sample *sample)
{
	struct cursor raw = sample->data.raw;

	if (sample->attr->type != PERF_TYPE_TRACEPOINT || !raw.left)
		return NULL;

	tracepoints->sample = sample;

	uint64_t key = (uint64_t)sample->file->index << 32 | (uint32_t)sample->attr->config;
	struct tracepoint *tracepoint = flat_map_get_pointer(&tracepoints->by_file_and_id, key);

	if (!tracepoint) {
		tracepoint = load(tracepoints, sample);
		flat_map_put_pointer(&tracepoints->by_file_and_id, key, tracepoint);
	}
	if (tracepoints->size > raw.left)
		memset(tracepoints->bytes + raw.left, 0, tracepoints->size - raw.left);
	memcpy(tracepoints->bytes, raw.at, tracepoints->size = raw.left);
	if (tracepoint->format.event && sample_fits(tracepoints, tracepoint->format.event))
		return tracepoint;
	if (!tracepoints->warned)
		log_warning(
			"%s has no usable format for a sample of %s, so its fields are left out.",
			sample->file->name, sample->event->name);
	tracepoints->warned = true;
	return NULL;
}

static bool is_number_size(size_t size)
{
	return size == 1 || size == 2 || size == 4 || size == 8;
}

static uint64_t read_number(const struct tep_format_field *field, struct cursor *bytes, size_t size)
{
	unsigned spare_bits = 64 - 8 * (unsigned)size;
	uint64_t value = tep_read_number(field->event->tep, cursor_bytes(bytes, size), (int)size);

	if (field->flags & TEP_FIELD_IS_SIGNED)
		return (uint64_t)((int64_t)(value << spare_bits) >> spare_bits);
	return value;
}

static struct json_object *number_json(const struct tep_format_field *field, struct cursor *bytes,
				       size_t size)
{
	uint64_t value = read_number(field, bytes, size);

	if (field->flags & TEP_FIELD_IS_POINTER) {
		AUTO_FREE char *address = xasprintf("0x%" PRIx64, value);

		return json_text(address);
	}
	return field->flags & TEP_FIELD_IS_SIGNED ? json_object_new_int64((int64_t)value)
						  : json_object_new_uint64(value);
}

static struct json_object *field_json(const struct tracepoints *tracepoints,
				      const struct tep_format_field *field)
{
	struct cursor bytes = field_bytes(tracepoints, field);
	bool array = field->flags & (TEP_FIELD_IS_ARRAY | TEP_FIELD_IS_DYNAMIC);

	/* libtraceevent takes any array of bytes for a string. */
	if ((field->flags & TEP_FIELD_IS_STRING) && field->type && strstr(field->type, "char")) {
		AUTO_FREE char *text =
			xstrndup(bytes.left ? (const char *)bytes.at : "", bytes.left);

		return json_text(text);
	}
	if (!array && is_number_size(bytes.left))
		return number_json(field, &bytes, bytes.left);

	size_t size = array && is_number_size(field->elementsize) ? field->elementsize : 1;
	struct json_object *items = json_object_new_array();

	while (bytes.left >= size)
		json_object_array_add(items, number_json(field, &bytes, size));
	return items;
}

/* After a pointer that led nowhere, the kernel leaves a field on the next string's bytes. */
static bool is_missing_string(const struct tracepoint *tracepoint,
			      const struct tep_format_field *field)
{
	if (!field || !(field->flags & TEP_FIELD_IS_DYNAMIC))
		return false;

	struct cursor bytes = field_bytes(tracepoint->owner, field);

	while ((field = field->next))
		if (field->flags & TEP_FIELD_IS_DYNAMIC)
			return !bytes.left || field_bytes(tracepoint->owner, field).at == bytes.at;
	return !bytes.left;
}

/* A kprobe cuts a string at the limit. A uprobe gives it the room of those that follow. */
static bool was_cut(const struct tracepoint *tracepoint, const struct tep_format_field *field)
{
	if (!(field->flags & TEP_FIELD_IS_DYNAMIC))
		return false;
	if (field_bytes(tracepoint->owner, field).left >= PROBE_STRING_LIMIT)
		return true;
	if (!is_missing_string(tracepoint, tep_find_field(field->event, PROBE_LAST_STRING)))
		return false;
	while ((field = field->next))
		if (field->flags & TEP_FIELD_IS_DYNAMIC && !is_missing_string(tracepoint, field))
			return false;
	return true;
}

static bool is_unreadable(const struct tracepoint *tracepoint, const struct tep_format_field *field)
{
	if (!tracepoint->is_own_probe)
		return false;
	for (const struct tep_format_field *check = field->event->format.fields; check != field;
	     check = check->next)
		if (text_equal(text_after(check->name, field->name), PROBE_CHECK_SUFFIX))
			return is_missing_string(tracepoint, check);
	return is_missing_string(tracepoint, field) || was_cut(tracepoint, field);
}

static bool is_shown(const struct tracepoint *tracepoint, const struct tep_format_field *field)
{
	return !tracepoint->is_own_probe || !probe_field_is_internal(field->name);
}

/* NULL, which is JSON's null, for a value that could not be read. */
static struct json_object *value_json(const struct tracepoint *tracepoint,
				      const struct tep_format_field *field)
{
	return is_unreadable(tracepoint, field) ? NULL : field_json(tracepoint->owner, field);
}

struct json_object *tracepoint_json(const struct tracepoint *tracepoint)
{
	struct json_object *fields = json_object_new_object();

	for (const struct tep_format_field *field = tracepoint->format.event->format.fields; field;
	     field = field->next) {
		AUTO_FREE char *name = text_valid_utf8(field->name);

		if (is_shown(tracepoint, field))
			json_set(fields, name, value_json(tracepoint, field));
	}
	return fields;
}

/* Only its format says that a probe's number was asked for in hexadecimal. */
static bool is_hexadecimal(const struct tracepoint *tracepoint,
			   const struct tep_format_field *field)
{
	AUTO_FREE char *printed =
		tracepoint->is_own_probe ? xasprintf(" %s=0x", field->name) : NULL;

	return printed && strstr(tracepoint->format_text, printed);
}

static void add_value(struct buffer *out, const struct tracepoint *tracepoint,
		      const struct tep_format_field *field, const char *quote)
{
	AUTO(json_object_put) struct json_object *value = value_json(tracepoint, field);

	if (!value)
		buffer_add_text(out, UNREADABLE_VALUE);
	else if (json_object_is_type(value, json_type_string))
		buffer_printf(out, "%s%s%s", quote, json_object_get_string(value), quote);
	else if (json_object_is_type(value, json_type_int) && is_hexadecimal(tracepoint, field))
		buffer_printf(out, "0x%" PRIx64, json_object_get_uint64(value));
	else
		buffer_add_text(out, json_line(value));
}

static const char *list_fields(struct tracepoint *tracepoint)
{
	struct buffer *out = &tracepoint->owner->listed;

	out->size = 0;
	for (const struct tep_format_field *field = tracepoint->format.event->format.fields; field;
	     field = field->next) {
		if (!is_shown(tracepoint, field))
			continue;
		buffer_printf(out, "%s%s=", out->size ? " " : "", field->name);
		add_value(out, tracepoint, field, tracepoint->is_own_probe ? "\"" : "");
	}
	return buffer_text(out);
}

const char *tracepoint_field_text(struct tracepoint *tracepoint, const char *name)
{
	const struct tep_format_field *field = tep_find_field(tracepoint->format.event, name);
	struct buffer *out = &tracepoint->owner->listed;

	if (!field)
		return NULL;
	out->size = 0;
	add_value(out, tracepoint, field, "");
	return buffer_text(out);
}

const char *tracepoint_text(struct tracepoint *tracepoint)
{
	struct tracepoints *owner = tracepoint->owner;

	if (!tracepoint->format.printable || tracepoint->is_own_probe)
		return list_fields(tracepoint);
	trace_seq_reset(&owner->printed);
	tracepoint_format_print(&tracepoint->format, owner->bytes, owner->size, &owner->printed);
	trace_seq_terminate(&owner->printed);
	return owner->printed.buffer ?: "";
}

bool tracepoint_number(const struct tracepoint *tracepoint, const char *name, int64_t *ret)
{
	const struct tep_format_field *field = tep_find_field(tracepoint->format.event, name);
	struct cursor bytes = field ? field_bytes(tracepoint->owner, field) : (struct cursor){0};

	if (!field || !is_number_size(bytes.left))
		return false;
	*ret = (int64_t)read_number(field, &bytes, bytes.left);
	return true;
}

bool tracepoint_numbers(const struct tracepoint *tracepoint, const char *name, uint64_t *ret,
			size_t count)
{
	const struct tep_format_field *field = tep_find_field(tracepoint->format.event, name);
	struct cursor bytes = field ? field_bytes(tracepoint->owner, field) : (struct cursor){0};
	size_t size = bytes.left / count;

	if (!field || !is_number_size(size))
		return false;
	for (size_t i = 0; i < count; i++)
		ret[i] = read_number(field, &bytes, size);
	return true;
}
