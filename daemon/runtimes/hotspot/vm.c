#include "daemon/runtimes/hotspot/vm.h"

#include "common/base/text.h"

#define FLAGS_MAX 4096
#define FLAG_NAME_SIZE 32

struct vm *vm_new(struct process_memory *memory)
{
	struct vm *vm = NEW(struct vm);

	vm->watch = (struct reuse_watch){.memory = memory, .layout = &vm->layout};
	return vm;
}

void vm_free(struct vm *vm)
{
	vm_forget(vm);
	interpreter_clear(&vm->interpreter);
	free(vm);
}

size_t vm_bytes(const struct vm *vm)
{
	return vm->code.bytes + vm->methods.bytes;
}

void vm_forget(struct vm *vm)
{
	code_cache_forget(&vm->code);
	method_table_clear(&vm->methods);
}

static bool is_flag_set(const struct vm *vm, const char *wanted)
{
	const struct hotspot_layout *layout = &vm->layout;
	struct process_memory *memory = vm->watch.memory;
	uint64_t flag = process_memory_u64(memory, layout->variable.flags);
	uint64_t count = process_memory_u64(memory, layout->variable.flag_count);
	char name[FLAG_NAME_SIZE];
	uint8_t value = 0;

	for (size_t i = 0; i < MIN(count, FLAGS_MAX); i++, flag += layout->flag.size) {
		process_memory_read_text(memory,
					 process_memory_u64(memory, flag + layout->flag.name), name,
					 sizeof(name));
		if (text_equal(name, wanted)) {
			process_memory_read(memory,
					    process_memory_u64(memory, flag + layout->flag.address),
					    &value, sizeof(value));
			break;
		}
	}
	return value;
}

static bool find_generated_code(struct vm *vm)
{
	vm->call_stub_return =
		process_memory_u64(vm->watch.memory, vm->layout.variable.call_stub_return);
	return vm->call_stub_return && code_cache_open(&vm->code, &vm->watch) &&
	       interpreter_open(&vm->interpreter, &vm->watch);
}

struct error *vm_update(struct vm *vm, const struct exports *exports, uint64_t bias,
			uint64_t batch_began)
{
	struct error *problem = NULL;

	if (batch_began == vm->batch_began)
		return NULL;
	vm->batch_began = batch_began;
	if (vm->state == VM_UNREAD &&
	    hotspot_layout_read(vm->watch.memory, exports, bias, &vm->layout, &problem))
		vm->state = problem ? VM_UNSUPPORTED : VM_STARTING;
	if (vm->state == VM_STARTING && find_generated_code(vm)) {
		vm->debug_non_safepoints = is_flag_set(vm, "DebugNonSafepoints");
		vm->state = VM_RUNNING;
	}
	if (vm->state == VM_RUNNING)
		reuse_watch_poll(&vm->watch, batch_began);
	return problem;
}
