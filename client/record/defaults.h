/* How `record` differs from `start`: one file, a higher rate, and a program that goes without
 * saying. */
#pragma once

#include "common/protocol/options.h"

/* Refuses what would make several files, and sets record's own defaults. */
struct error *record_set_defaults(struct session_options *options) MUST_USE;
/* Fills the path into the triggers and address filters that name none. Tells if there were any. */
bool record_name_program(struct session_options *options, const char *path);
