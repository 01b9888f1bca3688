/*
 * What a hostile Python process can make the BPF code send. The input is a version, then records
 * that each have a 16-bit size: definitions of code, and last a capture of a stack.
 */
#include "daemon/runtimes/language_stack.h"
#include "daemon/runtimes/python/python.h"
#include "tests/fuzz/catalog.h"
#include "tests/fuzz/fuzz.h"

#define EVALUATOR_ADDRESS 0x1000
#define CALLER_ADDRESS 0x2000
#define FUNCTION_SIZE 0x100
#define STACK_ADDRESS 0x10000
#define NATIVE_DEPTH 8

static const struct unwind_rule *find_rule(void *context,
					   __attribute__((unused)) struct module *module,
					   __attribute__((unused)) uint64_t key)
{
	return context;
}

/* The evaluator and a function that calls it take turns on the native stack. */
static void add_to_native_stack(struct runtime_build *build, struct cursor capture)
{
	const struct architecture *architecture = architecture_find("x86_64");
	struct unwind_rule rule = rule_for_call(architecture, architecture->stack_pointer, 8);
	AUTO(unwinder_free)
	struct unwinder *walk = unwinder_new(architecture, &(struct rule_source){find_rule, &rule});
	struct module file = {.kind = MODULE_FILE};
	struct mapping_node code = {.mapping = {.end = STACK_ADDRESS, .module = &file}};
	struct address_space space = {.version = 1, .root = &code};
	struct perf_event_attr attr = {.sample_regs_user = UINT32_MAX};
	uint64_t registers[32] = {0}, returns[NATIVE_DEPTH];
	struct sample sample = {.user_abi = PERF_SAMPLE_REGS_ABI_64,
				.user_registers = registers,
				.user_stack = cursor_over(returns, sizeof(returns))};
	AUTO_CLEAR(language_stack_clear)
	struct language_stack stack = {.catalog = fuzz_catalog()};

	registers[architecture->ip_sample_bit] = EVALUATOR_ADDRESS;
	registers[architecture->sample_bits[architecture->stack_pointer]] = STACK_ADDRESS;
	for (size_t i = 0; i < NATIVE_DEPTH; i++)
		returns[i] = (i % 2 ? EVALUATOR_ADDRESS : CALLER_ADDRESS) + 1;

	const struct call_chain *native = unwinder_walk(walk, &attr, &sample, &space);

	cpython_runtime.add_frames(&(struct runtime_sample){
		.process = &(struct runtime_process){.build = build},
		.sample = &sample,
		.space = &space,
		.walk = walk,
		.cut = native->truncated,
		.captured = true,
		.capture = capture,
		.frames = &stack,
	});

	/* Whatever was captured, the native chain is still there. */
	size_t kept = 0;

	for (struct cursor chain = language_stack_merge(&stack, walk, native); chain.left;)
		kept += cursor_u64(&chain) == native->entries[kept];
	if (kept != native->length || stack.frames.count > LANGUAGE_FRAMES_MAX)
		abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct cursor input = cursor_over(data, size);
	struct exported_symbol symbols[] = {
		{.name = "Py_Version", .value = 3U << 24 | (uint32_t)cursor_u8(&input) << 16},
		{"_PyEval_EvalFrameDefault", EVALUATOR_ADDRESS, FUNCTION_SIZE, 0},
	};
	struct exports exports = {.symbols = {symbols, ARRAY_SIZE(symbols), 0}};
	struct runtime runtime = {.type = &cpython_runtime};
	struct runtime_build build = {.runtime = &runtime, .exports = &exports};

	cpython_runtime.open(&runtime);

	AUTO(error_free) struct error *error = cpython_runtime.open_build(&build);

	while (!error && input.left) {
		struct cursor record = cursor_slice(&input, cursor_u16(&input));
		AUTO_FREE void *aligned = xmalloc(record.left + 1);
		struct cursor copy = cursor_over(aligned, record.left);

		cursor_copy(&record, aligned, record.left);
		if (input.left)
			cpython_runtime.define(&runtime, copy);
		else
			add_to_native_stack(&build, copy);
	}
	cpython_runtime.close_build(&build);
	cpython_runtime.close(&runtime);
	return 0;
}
