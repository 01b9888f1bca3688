/* A sample's chain of addresses: its own, its branch stack's, or what unwinding it gives. */
#pragma once

#include "client/stacks/stack.h"
#include "client/symbols/symbols.h"

struct chain_finder;

struct chain_finder *chain_finder_new(struct symbols *symbols);
/* Before the symbols and the modules. */
void chain_finder_free(struct chain_finder *finder);

/* Valid until the next. */
struct address_chain chain_find(struct chain_finder *finder, const struct stack_input *input);
