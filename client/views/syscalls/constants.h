/* The names of the constants and flags that system calls take. */
#pragma once

#include "common/base/buffer.h"
#include "common/syscalls/abi.h"

/*
 * Appends names with "|" between them, and then any other bits in hexadecimal. `type` is that of
 * the argument. False, with nothing appended, when no name fits.
 */
bool constants_add_names(struct buffer *out, struct syscall_abi abi, const char *type,
			 uint32_t value);
/* Whether the flags of an open create a file, so that its mode counts. */
bool open_flags_create(uint64_t flags);
/* "ENOENT", or NULL. `ret_description` is set with it. */
const char *constants_error_name(struct syscall_abi abi, int number, const char **ret_description);
