#include "client/profile/field_labels.h"

#include "client/recording/tracepoints.h"
#include "common/base/text.h"

#define NAMES_SHOWN 24

static const char *field_of(const char *key)
{
	return text_after(key, FIELD_PREFIX) ?: key;
}

bool field_label_exists(struct recording *recording, const char *key)
{
	VECTOR_EACH(event, &recording_summary(recording)->events)
		if (strings_contain(&(*event)->fields, field_of(key)))
			return true;
	return false;
}

const char *field_label_text(const char *key, const struct recorded_sample *sample)
{
	struct tracepoint *fields = tracepoints_decode(sample->file->context->tracepoints, sample);

	return fields ? tracepoint_field_text(fields, field_of(key)) : NULL;
}

void field_labels_add_names(struct recording *recording, struct strings *out)
{
	AUTO_CLEAR(strings_clear) struct strings shown = {0};

	VECTOR_EACH(event, &recording_summary(recording)->events)
		VECTOR_EACH(field, &(*event)->fields)
			if (shown.count < NAMES_SHOWN && !strings_contain(&shown, *field)) {
				strings_add(&shown, *field);
				VECTOR_PUSH(out, xasprintf(FIELD_PREFIX "%s", *field));
			}
}
