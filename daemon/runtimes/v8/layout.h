/*
 * Where V8 keeps what a stack is made of, on x86-64 without pointer compression, and what the BPF
 * code sends of it. Offsets in an object count from its start, which is one below its pointer.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* These are the same in every version. */
#define V8_MAP_INSTANCE_TYPE 12
#define V8_ARRAY_LENGTH 8
#define V8_ARRAY_DATA 16
#define V8_SHARED_DATA 8
#define V8_DEBUG_INFO_SCRIPT 24
#define V8_SCRIPT_ID 64
#define V8_FUNCTION_TYPES 17 /* JSFunction's, and those of the kinds of constructor after it */
#define V8_ARGUMENTS_MAX 0x10000

struct v8_layout {
	struct {
		uint16_t function, shared, scope_info, script, debug_info, weak_list;
		uint16_t bytecode, interpreter_data, code, byte_array, trusted_byte_array;
	} types;
	uint16_t function_shared;
	uint16_t shared_name, shared_script, shared_literal_id;
	uint16_t scope_locals;	  /* the names of the context's variables */
	uint16_t scope_positions; /* 0: they follow the function's names */
	uint16_t bytecode_data, bytecode_positions;
	/* The object that holds the instructions points to its Code, or with 0 here is the Code. */
	uint16_t stream_code, stream_header;
	uint16_t code_stream, code_data, code_positions, code_size;
	uint16_t deopt_literals, deopt_shared, deopt_inlinings, deopt_exits; /* indexes */
	uint16_t deopt_first_exit; /* 0 where Maglev's translations are not understood */
};

/* The top of a frame, from its lowest address up. The frame pointer points at `caller_fp`. */
struct v8_slots {
	uint64_t bytecode_offset; /* only in the interpreter's frames */
	uint64_t bytecode;	  /* in baseline code's too */
	uint64_t argument_count, function;
	uint64_t context; /* other frames of V8's have a small even number here */
	uint64_t caller_fp, return_address;
};

#define V8_SLOTS_BELOW_FP 40

static inline bool v8_is_object(uint64_t value)
{
	return value % 8 == 1 && value >= 0x10000 && value < 1ULL << 47;
}

/* A small integer fills the upper half of its word. */
static inline bool v8_is_smi(uint64_t value)
{
	return !(uint32_t)value;
}

static inline int32_t v8_smi(uint64_t value)
{
	return (int32_t)(value >> 32);
}

static inline bool v8_slots_are_a_calls(const struct v8_slots *slots)
{
	return v8_is_object(slots->context) && v8_is_object(slots->function) &&
	       slots->argument_count <= V8_ARGUMENTS_MAX;
}

enum v8_frame_kind {
	V8_FRAME_UNKNOWN, /* its function can't be read */
	V8_FRAME_BUILTIN, /* its function has no script */
	V8_FRAME_OPTIMIZED,
	V8_FRAME_BASELINE,
	/* Code that has replaced the interpreter within a loop keeps these slots, too. */
	V8_FRAME_INTERPRETED,
};

/* Unlike its address, these stay the same for a function's life, and tell it from all others. */
struct v8_identity {
	int32_t script, literal;
};

/* A capture is the 8 bytes of code at the sample's address, then these, innermost first. */
struct v8_frame {
	uint64_t fp;
	uint64_t pc, instructions; /* where it is by the frame pointers, and the 8 bytes there */
	uint64_t shared;	   /* the function's SharedFunctionInfo */
	struct v8_identity identity;
	int32_t bytecode_slot; /* the interpreter's offset from the pointer to the bytecode */
	uint32_t kind;
};

#define V8_FRAMES_MAX 340

struct v8_stack {
	uint64_t instructions;
	struct v8_frame frames[V8_FRAMES_MAX];
};
