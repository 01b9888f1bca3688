/*
 * What a hostile Node process can hold. The input is its memory from IMAGE_ADDRESS on. That begins
 * with V8's version, a sample's registers, its stack and its capture.
 */
#include "daemon/runtimes/language_stack.h"
#include "daemon/runtimes/v8/js_frames.h"
#include "tests/fuzz/catalog.h"
#include "tests/fuzz/fuzz.h"

#include <sys/mman.h>
#include <unistd.h>

#define IMAGE_ADDRESS 0x10000
#define IMAGE_SIZE 0x10000
#define BUILTINS_ADDRESS (IMAGE_ADDRESS + IMAGE_SIZE)

struct image_head {
	uint8_t major, minor, capture_size;
	uint64_t registers[32];
	uint64_t stack[64];
	uint64_t capture[32];
};

static const struct unwind_rule *find_rule(__attribute__((unused)) void *context,
					   __attribute__((unused)) struct module *module,
					   __attribute__((unused)) uint64_t key)
{
	static const struct unwind_rule rule = {.kind = RULE_FRAME_POINTER};

	return &rule;
}

static bool read_build(const struct image_head *head, struct v8_build *ret)
{
	struct exported_symbol symbols[] = {
		{V8_VERSION_SYMBOL "6major_E", .value = head->major},
		{V8_VERSION_SYMBOL "6minor_E", .value = head->minor},
		{"v8dbg_TaggedSize", .value = 8},
		{"v8dbg_class_BytecodeArray__data__uintptr_t", .value = 64},
		{"v8dbg_class_JSFunction__shared__SharedFunctionInfo", .value = 32},
		{"v8dbg_class_SharedFunctionInfo__flags__int", .value = 56},
		{"v8dbg_type_ByteArray__BYTE_ARRAY_TYPE", .value = 128},
		{"v8dbg_type_BytecodeArray__BYTECODE_ARRAY_TYPE", .value = 129},
		{"v8dbg_type_Code__CODE_TYPE", .value = 130},
		{"v8dbg_type_DebugInfo__DEBUG_INFO_TYPE", .value = 131},
		{"v8dbg_type_InterpreterData__INTERPRETER_DATA_TYPE", .value = 132},
		{"v8dbg_type_JSFunction__JS_FUNCTION_TYPE", .value = 200},
		{"v8dbg_type_ScopeInfo__SCOPE_INFO_TYPE", .value = 133},
		{"v8dbg_type_Script__SCRIPT_TYPE", .value = 134},
		{"v8dbg_type_SharedFunctionInfo__SHARED_FUNCTION_INFO_TYPE", .value = 135},
		{"v8dbg_type_WeakArrayList__WEAK_ARRAY_LIST_TYPE", .value = 136},
	};
	struct exports exports = {.symbols = {symbols, ARRAY_SIZE(symbols), 0}};
	AUTO(error_free)
	struct error *error = v8_build_read(&(struct runtime_build){.exports = &exports}, ret);

	return !error;
}

static void name_sample(const struct image_head *head, struct v8_cache *cache,
			const struct v8_heap *heap)
{
	AUTO(unwinder_free)
	struct unwinder *walk =
		unwinder_new(architecture_find("x86_64"), &(struct rule_source){.find = find_rule});
	struct module anonymous = {.kind = MODULE_ANONYMOUS}, file = {.kind = MODULE_FILE};
	struct mapping_node builtins = {.mapping = {.start = BUILTINS_ADDRESS,
						    .end = 2 * BUILTINS_ADDRESS,
						    .module = &file}};
	struct mapping_node code = {
		.mapping = {.start = IMAGE_ADDRESS, .end = BUILTINS_ADDRESS, .module = &anonymous},
		.sides = {NULL, &builtins}};
	struct address_space space = {.version = 1, .root = &code};
	struct sample sample = {.user_abi = PERF_SAMPLE_REGS_ABI_64,
				.user_registers = head->registers,
				.user_stack = cursor_over(head->stack, sizeof(head->stack))};
	struct runtime runtime = {.type = runtime_types[RUNTIME_V8]};
	AUTO_CLEAR(language_stack_clear) struct language_stack stack = {.catalog = fuzz_catalog()};
	const struct call_chain *native = unwinder_walk(
		walk, &(struct perf_event_attr){.sample_regs_user = UINT32_MAX}, &sample, &space);
	const struct runtime_sample view = {
		.process = &(struct runtime_process){&(struct runtime_build){.runtime = &runtime},
						     .pid = 1},
		.sample = &sample,
		.space = &space,
		.walk = walk,
		.cut = native->truncated,
		.capture = cursor_over(head->capture, head->capture_size),
		.frames = &stack,
	};

	js_frames_add(&view, cache, heap);
	if (stack.frames.count > LANGUAGE_FRAMES_MAX)
		abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct image_head head;
	struct v8_build build;

	if (size < sizeof(head) || size > IMAGE_SIZE)
		return 0;
	memcpy(&head, data, sizeof(head));
	if (!read_build(&head, &build))
		return 0;

	int fd = memfd_create("image", MFD_CLOEXEC);

	if (ftruncate(fd, BUILTINS_ADDRESS) < 0 ||
	    pwrite(fd, data, size, IMAGE_ADDRESS) != (ssize_t)size)
		abort();

	struct memory_cache *pages = memory_cache_new();
	struct v8_heap heap = {process_memory_from_fd(pages, fd), &build.layout,
			       .sizes = &build.sizes};
	AUTO_CLEAR(v8_cache_clear) struct v8_cache cache = {0};

	/* The second time, it finds what the first has cached. */
	for (int i = 0; i < 2; i++) {
		process_memory_renew_budget(heap.memory);
		name_sample(&head, &cache, &heap);
	}
	process_memory_close(heap.memory);
	memory_cache_free(pages);
	return 0;
}
