/* Rust's v0 names ("_R..."), as rustc's own tools print them without hashes. */
#pragma once

#include "common/base/buffer.h"

/* Appends the name. False if it is malformed, or would be longer than `size_max`. */
bool rust_v0_demangle(const char *name, size_t size_max, struct buffer *out);
