/* A function's source lines and instructions, with how often each was sampled or ran. */
#pragma once

#include "client/symbols/symbols.h"
#include "common/base/error.h"

#include <stdio.h>

struct annotation;

/* `name` is a function's name or its linkage name. */
struct annotation *annotation_new(struct symbols *symbols, const char *name);
void annotation_free(struct annotation *annotation);
DEFINE_CLEANUP(struct annotation, annotation_free)

/* Takes the counts of every function, in any order, so that it can suggest a near name. */
void annotation_add(struct annotation *annotation, const struct location *location, uint64_t count);
/* `unit` is what was counted: "samples" or "instructions". */
struct error *annotation_print(struct annotation *annotation, const char *unit, bool json,
			       FILE *out) MUST_USE;
