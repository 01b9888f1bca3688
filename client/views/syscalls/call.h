/* One system call of one thread, as far as it was recorded. */
#pragma once

#include "common/base/buffer.h"
#include "common/perfdata/record.h"
#include "common/syscalls/signature.h"

#define SYSCALL_ERROR_MAX 4095

/* What a number means to one kind of program. */
struct syscall_kind {
	char *name; /* "syscall_N" for an unknown one */
	struct syscall_abi abi;
	struct syscall_signature signature;
	bool selected;
	bool is_exec, is_fork, is_socketcall;
};

struct call {
	const struct syscall_kind *kind;
	int64_t number;
	int32_t pid, tid;
	char comm[TASK_NAME_SIZE];
	uint64_t time, wall; /* of its entry, or else of its exit; `wall` is 0 when unknown */
	bool entered;	     /* so the arguments are known */
	bool returned;	     /* so the result is, and with `entered` the duration */
	bool failed;
	uint64_t arguments[SYSCALL_ARGUMENTS];
	int64_t result;
	uint64_t duration;
	struct buffer memory; /* struct syscall_memory, each followed by its bytes */

	/* These are for whoever shows the call. */
	struct buffer stack;
	bool announced;
};

/* A new task returns from a call that its parent made. */
static inline bool call_is_birth(const struct call *call)
{
	return !call->entered && call->kind->is_fork && !call->result;
}

struct call_memory {
	struct syscall_memory header;
	const uint8_t *bytes;
};

/* The latest copy of what is behind an argument's register, or of one item of that array. */
static inline bool call_find_memory(const struct call *call, size_t slot, size_t index,
				    struct call_memory *ret)
{
	struct cursor rest = cursor_over(call->memory.data, call->memory.size);
	bool found = false;

	while (rest.left) {
		struct call_memory piece;

		cursor_copy(&rest, &piece.header, sizeof(piece.header));
		piece.bytes = cursor_bytes(&rest, piece.header.size);
		if (piece.header.argument == slot && piece.header.index == index) {
			*ret = piece;
			found = true;
		}
	}
	return found;
}
