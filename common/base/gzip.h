/* Compressing with libdeflate, which only tracectl links. */
#pragma once

#include "common/base/buffer.h"

/* Appends the data as one gzip stream. `level` is from 1, the quickest, to 12. */
void gzip_compress(const void *data, size_t size, int level, struct buffer *out);
