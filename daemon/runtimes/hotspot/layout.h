/*
 * Where HotSpot keeps what is read of it. libjvm.so describes its own structures for debuggers, in
 * the tables gHotSpotVMStructs and gHotSpotVMTypes, which are complete only in a running process.
 */
#pragma once

#include "daemon/runtimes/runtime.h"

#define HOTSPOT_MARKER "gHotSpotVMStructs"

/* Offsets within a structure, sizes of types, and addresses of variables. */
struct hotspot_layout {
	uint32_t major_version;
	/* Since 25, a blob has offsets in place of pointers, and its tables lie outside it. */
	bool split_blobs;

	struct {
		uint64_t major_version, heaps, interpreter, call_stub_return;
		uint64_t perf_data, perf_data_top, java_heap, flags, flag_count;
	} variable;
	struct {
		uint64_t length, items;
	} array;
	struct {
		uint64_t memory, segment_map, segment_shift, start, end;
		uint64_t block_size, block_used;
	} heap;
	struct {
		uint64_t buffer, limit, end, codelet_size, codelet_description, codelet_bytecode;
	} interpreter;
	struct {
		uint64_t name, header_size, frame_size, frame_complete, code_start, code_end;
		uint64_t mutable_data, mutable_size, relocation_size;
	} blob;
	struct {
		uint64_t size, method, compile_id, verified_entry, osr_entry, stubs;
		uint64_t deopt_handler, deopt_mh_handler, original_pc;
		uint64_t metadata, scopes, pcs, dependencies, immutable_data, immutable_size;
	} nmethod;
	struct {
		uint64_t size, pc, scope;
	} pc_desc;
	struct {
		uint64_t const_method, const_method_size, total_size, constants, flags, code_size;
		uint64_t name_index;
	} method;
	struct {
		uint64_t size, holder, length, source_file_index;
	} pool;
	struct {
		uint64_t name, constants, loader;
	} klass;
	struct {
		uint64_t length, body;
	} symbol;
	struct {
		uint64_t first_entry, entry_length, name, data, collections;
	} counter;
	struct {
		uint64_t size, name, address;
	} flag;
};

/*
 * False if the tables can't be read, or the VM has not set its version yet. Otherwise the layout
 * is complete, or `ret_problem` says why this VM is not understood.
 */
bool hotspot_layout_read(struct process_memory *memory, const struct exports *exports,
			 uint64_t bias, struct hotspot_layout *ret, struct error **ret_problem);
