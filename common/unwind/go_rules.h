/* Unwind rules for Go, from its own table and from what its runtime's assembly does. */
#pragma once

#include "common/binaries/go_table.h"
#include "common/unwind/machine_code.h"

/*
 * `address` is where the key's offset was linked, and `span` has that key alone. False for code
 * that is not Go's.
 */
bool go_find_rule(const struct go_table *table, const struct machine_code *code, uint64_t key,
		  uint64_t address, struct rule_span *span);
