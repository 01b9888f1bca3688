/*
 * Which methods an address in compiled code belongs to. The compilers record that only at calls
 * and other safepoints, unless the VM runs with -XX:+DebugNonSafepoints.
 */
#pragma once

#include "common/unwind/x86_code.h"
#include "daemon/runtimes/hotspot/layout.h"

/* A place in one method, which may be inlined. */
struct scope {
	uint64_t method;
	uint32_t caller; /* its index plus 1; 0 for the method that was compiled */
	uint16_t index;	 /* of the bytecode */
	uint16_t depth;
};

struct scope_point {
	uint32_t offset, scope;
};

/* Code that lies wholly within a scope. */
struct scope_loop {
	uint32_t start, end, scope;
};

/* All zeros is empty. Offsets count from the start of the code. */
struct scope_table {
	VECTOR(struct scope) scopes;
	VECTOR(struct scope_point) points; /* by offset */
	VECTOR(struct scope_loop) loops;
	bool searched_for_loops;
};

/* Copies of an nmethod's tables. */
struct scope_sources {
	struct cursor pc_descs, scopes, metadata;
};

bool scope_table_parse(struct scope_table *table, const struct hotspot_layout *layout,
		       const struct scope_sources *sources);
void scope_table_clear(struct scope_table *table);
size_t scope_table_bytes(const struct scope_table *table);

/* These give NULL where there is none. */
const struct scope *scope_caller(const struct scope_table *table, const struct scope *scope);
const struct scope *scope_at_safepoint(const struct scope_table *table, uint64_t offset);
/* Under -XX:+DebugNonSafepoints, each point describes the instructions that lead up to it. */
const struct scope *scope_of_instruction(const struct scope_table *table, uint64_t offset);
/* Without it: the innermost scope that the safepoints around the offset agree on. */
const struct scope *scope_around(struct scope_table *table, const struct machine_code *code,
				 uint64_t offset);
