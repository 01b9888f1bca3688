/* A choice of system calls, as strace writes it: "openat,read", "open*", "%file" or "!futex". */
#pragma once

#include "common/base/error.h"
#include "common/syscalls/abi.h"

/* Refuses a word that stands for no call on this machine. */
struct error *syscall_selection_check(const char *selection) MUST_USE;
/* An empty selection has every call. `name` is NULL for an unknown one. */
bool syscall_selection_has(const char *selection, struct syscall_abi abi, const char *name);
/*
 * The kernel's filter for the raw_syscalls tracepoints. It can't tell a 32-bit program's numbers
 * from the others, so it lets both through, and a reader must choose again.
 */
char *syscall_selection_filter(const char *selection);
/* Whether a reader needs this call: it is selected, or one that is may be made through it. */
bool syscall_selection_needs(const char *selection, struct syscall_abi abi, const char *name);
