/* A binary's unwind rules, which the inspector works out and all sessions share. */
#pragma once

#include "common/unwind/rule.h"

#include <stddef.h>

struct binary;

/* NULL if it is not known; then `ret_fetch` says whether binary_fetch_rules is worth a try. */
const struct unwind_rule *binary_find_rule(struct binary *binary, uint64_t key, bool *ret_fetch);
/* Tells its rules from those of any other binary, also one that has gone. */
uint64_t binary_rules_serial(const struct binary *binary);
/* At most RULES_PER_REQUEST. */
void binary_fetch_rules(struct binary *binary, const uint64_t *keys, size_t count);
