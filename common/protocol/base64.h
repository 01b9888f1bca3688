/* How Read carries bytes in JSON: RFC 4648's base64, with padding. */
#pragma once

#include "common/base/buffer.h"

/* Both append. */
void base64_encode(const void *data, size_t size, struct buffer *out);
bool base64_decode(const char *text, struct buffer *out) MUST_USE;
