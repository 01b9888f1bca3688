/*
 * What a hostile JVM can hold. The input is its memory from IMAGE_ADDRESS on. That begins with the
 * variables that libjvm.so exports, a sample's registers, and its stack.
 */
#include "common/base/units.h"
#include "daemon/runtimes/hotspot/callers.h"
#include "daemon/runtimes/hotspot/java_frames.h"
#include "daemon/runtimes/language_stack.h"
#include "tests/fuzz/catalog.h"
#include "tests/fuzz/fuzz.h"

#include <sys/mman.h>
#include <unistd.h>

#define IMAGE_ADDRESS 0x10000
#define IMAGE_SIZE 0x10000
#define REGISTERS_OFFSET 0x80
#define STACK_OFFSET 0x180
#define STACK_SIZE 0x180
#define BATCHES 2

static struct exported_symbol symbols[] = {
	{.name = "gHotSpotVMStructEntryAddressOffset"},
	{.name = "gHotSpotVMStructEntryArrayStride"},
	{.name = "gHotSpotVMStructEntryFieldNameOffset"},
	{.name = "gHotSpotVMStructEntryIsStaticOffset"},
	{.name = "gHotSpotVMStructEntryOffsetOffset"},
	{.name = "gHotSpotVMStructEntryTypeNameOffset"},
	{.name = "gHotSpotVMStructs"},
	{.name = "gHotSpotVMTypeEntryArrayStride"},
	{.name = "gHotSpotVMTypeEntrySizeOffset"},
	{.name = "gHotSpotVMTypeEntryTypeNameOffset"},
	{.name = "gHotSpotVMTypes"},
};

struct trial {
	struct vm *vm;
	struct runtime_sample view;
	struct unwind_rule rules[STACK_DEPTH_MAX];
};

static const struct unwind_rule *find_generated(void *context,
						__attribute__((unused)) const struct unwinder *walk,
						__attribute__((unused)) const struct sample *sample,
						size_t depth)
{
	struct trial *trial = context;
	struct vm_frame frame = vm_frame_at(trial->vm, &trial->view, depth);

	trial->rules[depth] = hotspot_find_caller(&frame);
	return &trial->rules[depth];
}

static void walk_sample(struct trial *trial, const uint8_t *image)
{
	const struct architecture *architecture = architecture_find("x86_64");
	AUTO(unwinder_free)
	struct unwinder *walk = unwinder_new(architecture, &(struct rule_source){0});
	struct module anonymous = {.kind = MODULE_ANONYMOUS};
	struct mapping_node code = {
		.mapping = {.end = IMAGE_ADDRESS + IMAGE_SIZE, .module = &anonymous}};
	struct address_space space = {.version = 1, .root = &code};
	struct perf_event_attr attr = {.sample_regs_user = UINT32_MAX};
	uint64_t registers[32];
	struct sample sample = {.user_abi = PERF_SAMPLE_REGS_ABI_64,
				.user_registers = registers,
				.user_stack = cursor_over(image + STACK_OFFSET, STACK_SIZE)};
	struct runtime runtime = {.type = runtime_types[RUNTIME_HOTSPOT]};
	struct runtime_build build = {.runtime = &runtime};
	struct runtime_process process = {.build = &build};
	AUTO_CLEAR(language_stack_clear)
	struct language_stack stack = {.catalog = fuzz_catalog()};

	memcpy(registers, image + REGISTERS_OFFSET, sizeof(registers));
	trial->view = (struct runtime_sample){.process = &process,
					      .walk = walk,
					      .taken = clock_now(CLOCK_MONOTONIC),
					      .frames = &stack};
	unwinder_set_hooks(
		walk, &(struct unwinder_hooks){.find_generated = find_generated, .context = trial});
	unwinder_walk(walk, &attr, &sample, &space);
	for (size_t depth = 0; depth < unwinder_depth(walk); depth++) {
		struct vm_frame frame = vm_frame_at(trial->vm, &trial->view, depth);

		hotspot_add_frames(&frame, !depth);
	}
	if (stack.frames.count > LANGUAGE_FRAMES_MAX)
		abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct exports exports = {.symbols = {symbols, ARRAY_SIZE(symbols), 0}};

	if (size < STACK_OFFSET + STACK_SIZE || size > IMAGE_SIZE)
		return 0;
	for (size_t i = 0; i < ARRAY_SIZE(symbols); i++)
		symbols[i].address = i * sizeof(uint64_t);

	int fd = memfd_create("image", MFD_CLOEXEC);

	if (ftruncate(fd, IMAGE_ADDRESS + IMAGE_SIZE) < 0 ||
	    pwrite(fd, data, size, IMAGE_ADDRESS) != (ssize_t)size)
		abort();

	struct memory_cache *cache = memory_cache_new();
	struct process_memory *memory = process_memory_from_fd(cache, fd);
	AUTO_FREE struct trial *trial = NEW(struct trial);

	trial->vm = vm_new(memory);
	for (uint64_t batch = 1; batch <= BATCHES; batch++) {
		error_free(vm_update(trial->vm, &exports, IMAGE_ADDRESS, batch));
		if (trial->vm->state == VM_RUNNING)
			walk_sample(trial, data);
	}
	vm_free(trial->vm);
	process_memory_close(memory);
	memory_cache_free(cache);
	return 0;
}
