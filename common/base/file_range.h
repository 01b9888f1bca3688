/* Reading a part of an open file. */
#pragma once

#include "common/base/error.h"

/* Reads exactly `size` bytes. If the file ends before them, the error's `number` is 0. */
struct error *file_read_range(int fd, void *out, size_t size, uint64_t offset) MUST_USE;
