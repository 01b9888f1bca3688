/* Each field of a tracepoint or a probe is a label: NAME, or field.NAME where NAME is taken. */
#pragma once

#include "client/recording/recording.h"

#define FIELD_PREFIX "field."

bool field_label_exists(struct recording *recording, const char *key);
/* NULL for a sample without that field. Valid until the next call. */
const char *field_label_text(const char *key, const struct recorded_sample *sample);
/* Appends "field.NAME" for the first few of the recording's. */
void field_labels_add_names(struct recording *recording, struct strings *out);
