/* A sample's operation as script prints it. */
#pragma once

#include "client/profile/labels.h"

/* " => ADDRESS function+0x10 (module)", with its prediction and cycles. It must have a target. */
void script_operation_add_branch(const struct recorded_sample *sample, struct buffer *out);
/* A member `"operation": {...}` after a comma, with what is known of these labels; or nothing. */
void script_operation_add_json(const struct recorded_sample *sample, const struct label_keys *keys,
			       struct buffer *out);
