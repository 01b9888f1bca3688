/* Functions' source lines and instructions, with how often each was sampled or ran. */
#pragma once

#include "client/symbols/symbols.h"
#include "common/base/error.h"

struct annotation;

struct annotation *annotation_new(struct symbols *symbols);
void annotation_free(struct annotation *annotation);
DEFINE_CLEANUP(struct annotation, annotation_free)

/* Takes the counts of every function, in any order, so that it can suggest a near name. */
void annotation_add(struct annotation *annotation, const struct location *location, uint64_t count);
/*
 * Prints each function that has one of the names, or else that one was inlined into, the hottest
 * first. `unit` is what was counted: "samples" or "instructions".
 */
struct error *annotation_print(struct annotation *annotation, const struct strings *names,
			       const char *unit, bool json) MUST_USE;
