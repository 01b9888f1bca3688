/*
 * A compiled frame is known to have its blob's size only at safepoints. Elsewhere it may be half
 * built or half taken down, or registers may have been pushed around a call of a stub.
 */
#pragma once

#include "daemon/runtimes/hotspot/code_cache.h"
#include "daemon/runtimes/hotspot/trail.h"

/* In terms of the registers at one instruction. */
struct frame_extent {
	struct symbolic_value top; /* where the return address is; lost if that is unclear */
	struct symbolic_value rbp; /* the caller's */
};

/* Follows the nmethod's code from `ip` to a safepoint or a return. */
struct frame_extent frame_extent_find(const struct blob *blob, const struct machine_code *code,
				      uint64_t ip);
