/*
 * A precise sample of an x86 CPU has the address of an instruction that has already run. Its other
 * registers and its stack are those of the interrupt, which comes after that instruction.
 */
#pragma once

#include "common/unwind/call_chain.h"
#include "common/unwind/walk.h"

static inline bool sample_is_precise(const struct sample *sample)
{
	return (sample->misc & (PERF_RECORD_MISC_EXACT_IP | PERF_RECORD_MISC_CPUMODE_MASK)) ==
	       (PERF_RECORD_MISC_EXACT_IP | PERF_RECORD_MISC_USER);
}

/* Where the interrupt came, which the kernel's own chain starts at. 0 if that does not tell. */
uint64_t precise_find_interrupt(const struct sample *sample, uint64_t ip);

/*
 * Turns a walk from the interrupt's address into the stack of the instruction at `ip`, whose
 * retired rule is given. The leaf keeps the sample's stack pointer. False if it is too deep for
 * that.
 */
bool precise_move_leaf(struct walk *walk, struct call_chain *chain, uint64_t ip,
		       const struct unwind_rule *retired);
