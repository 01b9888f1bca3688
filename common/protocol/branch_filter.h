/* Which branches a branch stack keeps, in the words of `perf record -j`. */
#pragma once

#include "common/base/error.h"

#include <stdint.h>

/* Gives an event's branch_sample_type. */
struct error *branch_filter_parse(const char *text, uint64_t *ret) MUST_USE;
struct error *branch_filter_check(const char *text) MUST_USE;
