/* The kernel's code as it runs, with its own patches applied: /proc/kcore, or a copy of its text.
 */
#pragma once

#include "client/symbols/symbol_types.h"

struct kcore;

/* NULL when it can't be read. */
struct kcore *kcore_open(const char *path);
void kcore_free(struct kcore *kcore); /* takes NULL */

unsigned kcore_machine(const struct kcore *kcore);
/* A run of bytes around the address, valid until kcore_free. */
bool kcore_bytes(struct kcore *kcore, uint64_t address, struct code_bytes *ret);
