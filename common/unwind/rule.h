/*
 * How to get from the code at one address to its caller: call frame information, cut down to a
 * value that is cheap to apply and can be passed between processes.
 */
#pragma once

#include "common/unwind/architecture.h"

enum rule_kind {
	RULE_UNKNOWN,	    /* the binary can't be read, or says something beyond a rule */
	RULE_FRAME_POINTER, /* the binary says nothing about this code */
	RULE_STEP,
	RULE_ROOT,	   /* nothing called this code */
	RULE_NOT_CALLED,   /* for a checked key: no call returns to this address */
	RULE_OTHER_STACK,  /* its caller is on a stack that can't be found */
	RULE_GO_SWITCH,	   /* it has left its goroutine's stack, and `cfa_offset` bytes on it */
	RULE_GO_MORESTACK, /* it has left its goroutine's stack, which may be moving */
};

enum rule_trait {
	/* It comes from reading the instructions, so the caller that it finds is checked. */
	TRAIT_INFERRED = 1 << 0,
	/* The return address was put on the stack by hand, and is where the code will begin. */
	TRAIT_PLANTED = 1 << 1,
	/* Just after the clone system call: the new thread, whose result is 0, has no caller. */
	TRAIT_AFTER_CLONE = 1 << 2,
	/* The code may never return, so a frame pointer or return address of zero marks a root. */
	TRAIT_DEAD_END = 1 << 3,
	/* A Go function with a frame record, which the kernel's chain of frame pointers passes. */
	TRAIT_GO_FRAME = 1 << 4,
	/* The caller may be on another stack, at a lower address too. */
	TRAIT_SWITCHES_STACK = 1 << 5,
	/* Go's scheduler: the thread has let go of its goroutine, and may have taken another. */
	TRAIT_GO_SCHEDULER = 1 << 6,
	/* The frame may go on above its frame record, so the CFA is only the least it can be. */
	TRAIT_LEAST_CFA = 1 << 7,
	/* RULE_GO_SWITCH: only the frame pointer tells whether it has left the goroutine's stack.
	 */
	TRAIT_GO_MAY_STAY = 1 << 8,
	/* For a retired key: what the instruction has done. */
	TRAIT_HAS_CALLED = 1 << 9,
	TRAIT_HAS_RETURNED = 1 << 10,
};

enum place_kind {
	PLACE_LOST,
	PLACE_MEMORY, /* the word at base + offset */
	PLACE_VALUE,  /* base + offset itself */
};

/* As a base: the canonical frame address (CFA), which is the caller's stack pointer. */
#define BASE_CFA 0xff

/* Where the caller's value of a register is. */
struct register_place {
	uint8_t kind;
	uint8_t base; /* a register, or BASE_CFA */
	int16_t offset;
};

/* It has no padding, and what is unused is zero, so rules can be compared as bytes. */
struct unwind_rule {
	uint8_t kind;
	uint8_t signal_frame; /* the caller was interrupted, and made no call */

	/* CFA = base + offset + index * scale; if `load`, the word there plus `addend`. */
	uint8_t cfa_base, cfa_index, cfa_scale, cfa_load;
	int16_t cfa_addend;
	int32_t cfa_offset;

	uint32_t traits; /* enum rule_trait */
	uint32_t moved;	 /* a bit for each register that has a place; the others are unchanged */
	struct register_place places[UNWIND_REGISTER_COUNT];
	/* Of a signal frame whose caller has a link register to restore too; else PLACE_LOST. */
	struct register_place interrupted_at;
};

/* Whether frame information, if there were any, would be a better guide. */
static inline bool rule_is_guess(const struct unwind_rule *rule)
{
	return rule->kind == RULE_FRAME_POINTER || rule->traits & TRAIT_INFERRED;
}

/* The rule must have its CFA. */
static inline void rule_set_place(struct unwind_rule *rule, unsigned number, enum place_kind kind,
				  uint8_t base, int64_t offset)
{
	/* On arm64, GCC saves registers at the bottom of a frame, however large that is. */
	if (base == BASE_CFA && offset != (int16_t)offset && !rule->cfa_scale && !rule->cfa_load) {
		base = rule->cfa_base;
		offset = (int64_t)((uint64_t)offset + (uint64_t)rule->cfa_offset);
	}
	rule->moved |= 1U << number;
	rule->places[number] =
		offset == (int16_t)offset
			? (struct register_place){(uint8_t)kind, base, (int16_t)offset}
			: (struct register_place){.kind = PLACE_LOST};
}

/* For a frame with the return address at its top and the CFA at base + offset. */
static inline struct unwind_rule rule_for_call(const struct architecture *architecture,
					       uint8_t base, int32_t offset)
{
	struct unwind_rule rule = {.kind = RULE_STEP, .cfa_base = base, .cfa_offset = offset};

	rule_set_place(&rule, architecture->return_address, PLACE_MEMORY, BASE_CFA,
		       -architecture->word_size);
	return rule;
}

/* For a frame whose frame pointer points at the caller's, with the return address above it. */
static inline struct unwind_rule rule_for_frame_record(const struct architecture *architecture)
{
	int32_t size = 2 * architecture->word_size;
	struct unwind_rule rule = rule_for_call(architecture, architecture->frame_pointer, size);

	rule_set_place(&rule, architecture->frame_pointer, PLACE_MEMORY, BASE_CFA, -size);
	if (!architecture->call_size)
		rule.traits = TRAIT_LEAST_CFA;
	return rule;
}

/* In the key of a caller: the address may be no return address at all, so look for the call. */
#define RULE_KEY_CHECKED (1ULL << 62)
/* The same bit in an exact key: the registers are from after the instruction. See precise.h. */
#define RULE_KEY_RETIRED RULE_KEY_CHECKED

/*
 * Rules are looked up by file offset, and by whether the code stopped right at it (`exact`) or
 * is in a call that ends with the byte at it.
 */
static inline uint64_t rule_key(uint64_t offset, bool exact)
{
	return offset << 1 | exact;
}

static inline uint64_t rule_key_offset(uint64_t key)
{
	return (key & ~RULE_KEY_CHECKED) >> 1;
}

static inline bool rule_key_exact(uint64_t key)
{
	return key & 1;
}

/* A rule, and the keys around the one that was asked for to which it applies as well. */
struct rule_span {
	uint64_t first_key, last_key;
	uint64_t inferred; /* 1: no frame information was found, and a debug file may have some */
	struct unwind_rule rule;
};

/* From one key to both keys of each byte around it. */
static inline void rule_span_widen(struct rule_span *span, uint64_t before, uint64_t after)
{
	uint64_t offset = rule_key_offset(span->first_key);

	span->first_key = rule_key(before < offset ? offset - before : 0, false);
	span->last_key = rule_key(offset + after, true);
}
