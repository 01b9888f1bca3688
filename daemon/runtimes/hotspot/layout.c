#include "daemon/runtimes/hotspot/layout.h"

#include "common/base/text.h"

#include <stdio.h>

#define TABLE_ENTRIES_MAX 4096
#define NAME_SIZE 96
#define SPLIT_BLOBS_VERSION 25

enum need { ALWAYS, IF_JOINED, IF_SPLIT };

/* Without a `field`, it is the size of the type. Several rows may offer the same member. */
struct wanted {
	const char *type, *field;
	size_t member;
	enum need need;
};

#define WANT(type, field, member, ...)                                                             \
	{                                                                                          \
		type, field, offsetof(struct hotspot_layout, member), __VA_ARGS__                  \
	}

static const struct wanted wanted[] = {
	WANT("Abstract_VM_Version", "_vm_major_version", variable.major_version, ALWAYS),
	WANT("CodeCache", "_heaps", variable.heaps, ALWAYS),
	WANT("AbstractInterpreter", "_code", variable.interpreter, ALWAYS),
	WANT("StubRoutines", "_call_stub_return_address", variable.call_stub_return, ALWAYS),
	WANT("PerfMemory", "_start", variable.perf_data, ALWAYS),
	WANT("PerfMemory", "_top", variable.perf_data_top, ALWAYS),
	WANT("Universe", "_collectedHeap", variable.java_heap, ALWAYS),
	WANT("JVMFlag", "flags", variable.flags, ALWAYS),
	WANT("JVMFlag", "numFlags", variable.flag_count, ALWAYS),
	WANT("GrowableArrayBase", "_len", array.length, ALWAYS),
	WANT("GrowableArray<int>", "_data", array.items, ALWAYS),
	WANT("CodeHeap", "_memory", heap.memory, ALWAYS),
	WANT("CodeHeap", "_segmap", heap.segment_map, ALWAYS),
	WANT("CodeHeap", "_log2_segment_size", heap.segment_shift, ALWAYS),
	WANT("VirtualSpace", "_low_boundary", heap.start, ALWAYS),
	WANT("VirtualSpace", "_high_boundary", heap.end, ALWAYS),
	WANT("HeapBlock", NULL, heap.block_size, ALWAYS),
	WANT("HeapBlock::Header", "_used", heap.block_used, ALWAYS),
	WANT("StubQueue", "_stub_buffer", interpreter.buffer, ALWAYS),
	WANT("StubQueue", "_buffer_limit", interpreter.limit, ALWAYS),
	WANT("StubQueue", "_queue_end", interpreter.end, ALWAYS),
	WANT("InterpreterCodelet", "_size", interpreter.codelet_size, ALWAYS),
	WANT("InterpreterCodelet", "_description", interpreter.codelet_description, ALWAYS),
	WANT("InterpreterCodelet", "_bytecode", interpreter.codelet_bytecode, ALWAYS),
	WANT("CodeBlob", "_name", blob.name, ALWAYS),
	WANT("CodeBlob", "_header_size", blob.header_size, ALWAYS),
	WANT("CodeBlob", "_frame_size", blob.frame_size, ALWAYS),
	WANT("CodeBlob", "_frame_complete_offset", blob.frame_complete, ALWAYS),
	WANT("CodeBlob", "_code_begin", blob.code_start, IF_JOINED),
	WANT("CodeBlob", "_code_offset", blob.code_start, IF_SPLIT),
	WANT("CodeBlob", "_data_offset", blob.code_end, ALWAYS),
	WANT("CodeBlob", "_mutable_data", blob.mutable_data, IF_SPLIT),
	WANT("CodeBlob", "_mutable_data_size", blob.mutable_size, IF_SPLIT),
	WANT("CodeBlob", "_relocation_size", blob.relocation_size, IF_SPLIT),
	WANT("nmethod", NULL, nmethod.size, ALWAYS),
	WANT("CompiledMethod", "_method", nmethod.method, IF_JOINED),
	WANT("nmethod", "_method", nmethod.method, IF_SPLIT),
	WANT("nmethod", "_compile_id", nmethod.compile_id, ALWAYS),
	WANT("nmethod", "_verified_entry_point", nmethod.verified_entry, IF_JOINED),
	WANT("nmethod", "_verified_entry_offset", nmethod.verified_entry, IF_SPLIT),
	WANT("nmethod", "_osr_entry_point", nmethod.osr_entry, ALWAYS),
	WANT("nmethod", "_stub_offset", nmethod.stubs, ALWAYS),
	WANT("CompiledMethod", "_deopt_handler_begin", nmethod.deopt_handler, IF_JOINED),
	WANT("nmethod", "_deopt_handler_offset", nmethod.deopt_handler, IF_SPLIT),
	WANT("CompiledMethod", "_deopt_mh_handler_begin", nmethod.deopt_mh_handler, IF_JOINED),
	WANT("nmethod", "_deopt_mh_handler_offset", nmethod.deopt_mh_handler, IF_SPLIT),
	WANT("nmethod", "_orig_pc_offset", nmethod.original_pc, ALWAYS),
	WANT("nmethod", "_metadata_offset", nmethod.metadata, IF_JOINED),
	WANT("CompiledMethod", "_scopes_data_begin", nmethod.scopes, IF_JOINED),
	WANT("nmethod", "_scopes_data_offset", nmethod.scopes, IF_SPLIT),
	WANT("nmethod", "_scopes_pcs_offset", nmethod.pcs, ALWAYS),
	WANT("nmethod", "_dependencies_offset", nmethod.dependencies, IF_JOINED),
	WANT("nmethod", "_immutable_data", nmethod.immutable_data, IF_SPLIT),
	WANT("nmethod", "_immutable_data_size", nmethod.immutable_size, IF_SPLIT),
	WANT("PcDesc", NULL, pc_desc.size, ALWAYS),
	WANT("PcDesc", "_pc_offset", pc_desc.pc, ALWAYS),
	WANT("PcDesc", "_scope_decode_offset", pc_desc.scope, ALWAYS),
	WANT("Method", "_constMethod", method.const_method, ALWAYS),
	WANT("ConstMethod", NULL, method.const_method_size, ALWAYS),
	WANT("ConstMethod", "_constMethod_size", method.total_size, ALWAYS),
	WANT("ConstMethod", "_constants", method.constants, ALWAYS),
	WANT("ConstMethod", "_flags", method.flags, ALWAYS),
	WANT("ConstMethod", "_flags._flags", method.flags, ALWAYS),
	WANT("ConstMethod", "_code_size", method.code_size, ALWAYS),
	WANT("ConstMethod", "_name_index", method.name_index, ALWAYS),
	WANT("ConstantPool", NULL, pool.size, ALWAYS),
	WANT("ConstantPool", "_pool_holder", pool.holder, ALWAYS),
	WANT("ConstantPool", "_length", pool.length, ALWAYS),
	WANT("ConstantPool", "_source_file_name_index", pool.source_file_index, ALWAYS),
	WANT("Klass", "_name", klass.name, ALWAYS),
	WANT("Klass", "_class_loader_data", klass.loader, ALWAYS),
	WANT("InstanceKlass", "_constants", klass.constants, ALWAYS),
	WANT("Symbol", "_length", symbol.length, ALWAYS),
	WANT("Symbol", "_body", symbol.body, ALWAYS),
	WANT("PerfDataPrologue", "entry_offset", counter.first_entry, ALWAYS),
	WANT("PerfDataEntry", "entry_length", counter.entry_length, ALWAYS),
	WANT("PerfDataEntry", "name_offset", counter.name, ALWAYS),
	WANT("PerfDataEntry", "data_offset", counter.data, ALWAYS),
	WANT("CollectedHeap", "_total_collections", counter.collections, ALWAYS),
	WANT("JVMFlag", NULL, flag.size, ALWAYS),
	WANT("JVMFlag", "_name", flag.name, ALWAYS),
	WANT("JVMFlag", "_addr", flag.address, ALWAYS),
};

struct table_reader {
	struct process_memory *memory;
	const struct exports *exports;
	uint64_t bias;
	struct hotspot_layout *layout;
	bool found[sizeof(struct hotspot_layout)]; /* by a member's offset */
};

static uint64_t read_export(const struct table_reader *reader, const char *suffix)
{
	char name[NAME_SIZE];

	snprintf(name, sizeof(name), "gHotSpotVM%s", suffix);

	const struct exported_symbol *symbol = exports_find(reader->exports, name);

	return symbol ? process_memory_u64(reader->memory, symbol->address + reader->bias) : 0;
}

static void offer(struct table_reader *reader, const char *type, const char *field, uint64_t value)
{
	for (const struct wanted *row = wanted; row < wanted + ARRAY_SIZE(wanted); row++)
		if (text_equal(row->type, type) && text_equal(row->field, field)) {
			memcpy((char *)reader->layout + row->member, &value, sizeof(value));
			reader->found[row->member] = true;
		}
}

/* A table ends with an entry that has no name. A name that is too long is nothing wanted. */
static bool read_name(const struct table_reader *reader, uint64_t pointer, char out[NAME_SIZE])
{
	uint64_t address = process_memory_u64(reader->memory, pointer);

	process_memory_read_text(reader->memory, address, out, NAME_SIZE);
	return address;
}

static void read_fields(struct table_reader *reader)
{
	uint64_t entry = read_export(reader, "Structs");
	uint64_t stride = read_export(reader, "StructEntryArrayStride");
	uint64_t type_at = read_export(reader, "StructEntryTypeNameOffset");
	uint64_t field_at = read_export(reader, "StructEntryFieldNameOffset");
	uint64_t static_at = read_export(reader, "StructEntryIsStaticOffset");
	uint64_t offset_at = read_export(reader, "StructEntryOffsetOffset");
	uint64_t address_at = read_export(reader, "StructEntryAddressOffset");
	char type[NAME_SIZE], field[NAME_SIZE];

	for (size_t i = 0; i < TABLE_ENTRIES_MAX && read_name(reader, entry + type_at, type) &&
			   read_name(reader, entry + field_at, field);
	     i++, entry += stride) {
		bool is_static = process_memory_u32(reader->memory, entry + static_at);

		offer(reader, type, field,
		      process_memory_u64(reader->memory,
					 entry + (is_static ? address_at : offset_at)));
	}
}

static void read_sizes(struct table_reader *reader)
{
	uint64_t entry = read_export(reader, "Types");
	uint64_t stride = read_export(reader, "TypeEntryArrayStride");
	uint64_t type_at = read_export(reader, "TypeEntryTypeNameOffset");
	uint64_t size_at = read_export(reader, "TypeEntrySizeOffset");
	char type[NAME_SIZE];

	for (size_t i = 0; i < TABLE_ENTRIES_MAX && read_name(reader, entry + type_at, type);
	     i++, entry += stride)
		offer(reader, type, NULL, process_memory_u64(reader->memory, entry + size_at));
}

/* The tables give no encodings and no frame layouts, so only versions that were tried are read. */
static struct error *check_layout(const struct table_reader *reader)
{
	const struct hotspot_layout *layout = reader->layout;
	uint32_t major = layout->major_version;

	if (major != 17 && major != 21 && major != SPLIT_BLOBS_VERSION)
		return error_new(ERROR_UNSUPPORTED, "Its version is not one of 17, 21 and 25.");
	for (const struct wanted *row = wanted; row < wanted + ARRAY_SIZE(wanted); row++)
		if (!reader->found[row->member] &&
		    row->need != (layout->split_blobs ? IF_JOINED : IF_SPLIT))
			return error_new(ERROR_UNSUPPORTED, "It does not describe %s%s%s.",
					 row->type, row->field ? "::" : "", row->field ?: "");
	return NULL;
}

bool hotspot_layout_read(struct process_memory *memory, const struct exports *exports,
			 uint64_t bias, struct hotspot_layout *ret, struct error **ret_problem)
{
	struct table_reader reader = {
		.memory = memory, .exports = exports, .bias = bias, .layout = ret};

	*ret = (struct hotspot_layout){0};
	read_fields(&reader);
	read_sizes(&reader);
	/* It comes last, so a process that has ended meanwhile is not taken for a strange one. */
	process_memory_refresh_page(memory, ret->variable.major_version);
	ret->major_version = process_memory_u32(memory, ret->variable.major_version);
	ret->split_blobs = ret->major_version >= SPLIT_BLOBS_VERSION;
	if (!ret->major_version)
		return false;
	*ret_problem = check_layout(&reader);
	return true;
}
