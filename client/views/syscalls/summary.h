/* How often each system call was made, how often it failed, and how long it took. */
#pragma once

#include "client/views/syscalls/call.h"
#include "common/base/flat_map.h"
#include "common/base/json.h"

struct syscall_row;

/* All zeros is empty. */
struct syscall_summary {
	VECTOR(struct syscall_row *) rows;
	struct flat_map by_kind;
	bool has_entries;
};

void syscall_summary_clear(struct syscall_summary *summary);

/* A call_observer's `ended`. */
void syscall_summary_add(void *summary, const struct call *call);

/* An array of rows, for the caller to own. Both put the longest total first. */
struct json_object *syscall_summary_json(struct syscall_summary *summary);
void syscall_summary_print(struct syscall_summary *summary);
