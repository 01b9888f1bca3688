/* --during-trigger: narrows the files of a plan to the calls that fired `slow:` triggers. */
#pragma once

#include "client/recording/planned_file.h"

/*
 * For the files of one session, by sequence, once their `in_range` is known. Each file is left
 * with one thread's times, or with none. Returns the number of calls.
 */
size_t slow_calls_narrow(struct planned_file *files, size_t count,
			 struct recording_summary *summary);
