/* From a chain of addresses to frames. It remembers what each address was, and the last stack. */
#pragma once

#include "client/stacks/stack.h"
#include "client/symbols/symbols.h"

struct locator;

struct locator *locator_new(struct symbols *symbols);
void locator_free(struct locator *locator);

/* Hears of each address that is looked up anew: at least once for each address space. */
struct locator_observer {
	void (*found)(void *context, const struct code_address *at, const struct location *location,
		      uint64_t until); /* may be NULL */
	void *context;
};

void locator_observe(struct locator *locator, struct locator_observer observer);

/* Kernel code has come or gone without a mapping, as BPF programs do. */
void locator_forget_kernel(struct locator *locator);

/* A hash of all that decides the stack, if it has no `until`. It is far less work than the stack.
 */
uint64_t locator_hash(const struct locator *locator, const struct stack_input *input,
		      const struct address_chain *chain);
/* At most `depth` frames. Valid until the next. */
const struct stack *locator_stack(struct locator *locator, const struct stack_input *input,
				  const struct address_chain *chain, size_t depth);
/* What an address meant at the time of the sample. */
const struct location *locator_address(struct locator *locator, const struct stack_input *input,
				       enum frame_mode mode, uint64_t address);
