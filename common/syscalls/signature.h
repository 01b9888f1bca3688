/* What each argument of a system call is. */
#pragma once

#include "common/syscalls/abi.h"
#include "common/syscalls/events.h"

#include <stddef.h>

enum argument_form {
	FORM_INT,
	FORM_UNSIGNED,
	FORM_LONG,
	FORM_SIZE,
	FORM_OFFSET, /* 64 bits, so two registers in a 32-bit program */
	FORM_PAGES,  /* an offset in units of 4096 bytes */
	FORM_HEX,
	FORM_POINTER,
	FORM_MODE,
	FORM_CREATION_MODE, /* means nothing unless the flags before it create a file */
	FORM_DESCRIPTOR,
	FORM_NAMED, /* a constant or flags, by the table that has the type's name */
	FORM_PATH,
	FORM_TEXT,
	FORM_TEXTS,
	FORM_BYTES,
	FORM_SOCKET_ADDRESS,
	FORM_TIMESPEC,
	FORM_DESCRIPTOR_PAIR,
};

struct argument_type {
	const char *name;
	enum argument_form form;
	struct capture capture;
};

struct syscall_argument {
	const struct argument_type *type;
	uint8_t slot; /* its register, or the first of two */
};

enum syscall_result { RESULT_NUMBER, RESULT_ADDRESS, RESULT_MODE, RESULT_NONE };

struct syscall_signature {
	struct syscall_argument arguments[SYSCALL_ARGUMENTS];
	size_t count;
	enum syscall_result result;
};

/* An unknown call, and NULL, have six numbers in hexadecimal. */
struct syscall_signature syscall_signature_of(struct syscall_abi abi, const char *name);
/* The call that socketcall's first argument stands for, or NULL. */
const char *socketcall_name(uint64_t number);
