/* What the BPF code has sent of each code object, by its key. All zeros is empty. */
#pragma once

#include "common/base/flat_map.h"
#include "daemon/runtimes/runtime.h"

struct code_table {
	/* Once `current` is full it becomes `previous`, which serves the samples still on their
	 * way. */
	struct flat_map current, previous;
	size_t bytes; /* in `current` */
};

void code_table_clear(struct code_table *table);

/* Returns whether it has started afresh, and so needs every definition again. */
bool code_table_define(struct code_table *table, struct cursor definition);
/* The frame is unknown where the key is. Its texts are valid until the next definition. */
struct language_frame code_table_frame(struct code_table *table, uint64_t key, int32_t instruction);
