#include "client/views/script/script_operation.h"

#include "client/views/script/output.h"
#include "common/base/text.h"

#include <inttypes.h>

void script_operation_add_branch(const struct recorded_sample *sample, struct buffer *out)
{
	const struct operation *operation = &sample->operation;
	const struct location *target = sample_location(sample, operation->target);

	buffer_printf(out, " => %" PRIx64 " ", operation->target);
	text_add_printable(out, target->function->name);
	if (target->function->named)
		buffer_printf(out, "+0x%" PRIx64, target->address - target->start);
	buffer_add_text(out, " (");
	text_add_printable(out, target->function->object->path);
	buffer_printf(out, ") %s", operation_kind_name(operation->kind));
	if (operation->outcomes & 1U << OUTCOME_BRANCH_MISS)
		buffer_add_text(out, ", mispredicted");
	if (operation->latency)
		buffer_printf(out, ", %" PRIu64 " cycles", operation->latency);
}

static void add_key(struct buffer *out, size_t start, const char *name)
{
	buffer_add_text(out, out->size == start ? ",\"operation\":{\"" : ",\"");
	buffer_add_text(out, name);
	buffer_add_text(out, "\":");
}

void script_operation_add_json(const struct recorded_sample *sample, const struct label_keys *keys,
			       struct buffer *out)
{
	const struct operation *operation = &sample->operation;
	struct label_subject subject = label_subject_of(sample);
	size_t start = out->size;

	VECTOR_EACH(key, keys) {
		struct short_text digits;
		const char *value = label_value_text(key->of(key, &subject), &digits);

		if (!value)
			continue;
		add_key(out, start, key->name);
		output_add_json_text(out, value);
	}
	if (operation->latency) {
		add_key(out, start, "cycles");
		output_add_decimal(out, operation->latency, 0, ' ');
	}
	if (operation->target) {
		add_key(out, start, "target");
		buffer_printf(out, "\"0x%" PRIx64 "\"", operation->target);
	}
	if (out->size > start)
		buffer_add_char(out, '}');
}
