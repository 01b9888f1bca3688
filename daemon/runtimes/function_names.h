/* Gives a session's language frames their addresses, and keeps their names in the store. */
#pragma once

#include "common/base/buffer.h"
#include "common/languages/language.h"
#include "common/tasks/task_table.h"

struct catalog;
struct function_names;

struct function_names *function_names_new(struct catalog *catalog, enum language language);
void function_names_free(struct function_names *names);

/* Between two samples: starts afresh, with new tables, once there are too many functions. */
void function_names_trim(struct function_names *names);
/* The function's number, for struct language_place. */
uint32_t function_names_intern(struct function_names *names, const char *name, const char *file);
/*
 * Unless the process has the function's table mapped, maps it there and appends the record that
 * says so. `origin` is of that process.
 */
void function_names_map(struct function_names *names, uint32_t function, struct task_table *tasks,
			const struct record_origin *origin, struct buffer *out);
