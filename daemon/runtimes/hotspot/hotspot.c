#include "daemon/runtimes/hotspot/hotspot.h"

#include "common/base/units.h"
#include "daemon/runtimes/hotspot/callers.h"
#include "daemon/runtimes/hotspot/java_frames.h"

#include <errno.h>
#include <stdio.h>

#define KEPT_BYTES_MAX (12 * MIB) /* of blobs and methods, for all of a session's VMs */

struct session_vms {
	VECTOR(struct vm *) vms;
	size_t bytes;
};

static void open_runtime(struct runtime *runtime)
{
	runtime->state = NEW(struct session_vms);
}

static void close_runtime(struct runtime *runtime)
{
	struct session_vms *session = runtime->state;

	VECTOR_CLEAR(&session->vms);
	free(session);
}

static struct error *open_build(__attribute__((unused)) struct runtime_build *build)
{
	if (architecture_native() != architecture_find("x86_64"))
		return error_new(ERROR_UNSUPPORTED, "Its frames are known only on x86-64.");
	return NULL;
}

static void update(struct runtime_process *process, uint64_t batch_began)
{
	struct runtime_build *build = process->build;
	struct vm *vm = process->state;
	struct error *problem = vm_update(vm, build->exports, process->bias, batch_began);

	if (!problem)
		return;
	snprintf(build->version, sizeof(build->version), "%u", vm->layout.major_version);
	runtime_build_report(build, problem);
}

/* The sooner its counters are first read, the more of the first samples can be trusted. */
static void open_process(struct runtime_process *process)
{
	struct session_vms *session = process->build->runtime->state;
	struct process_memory *memory = runtime_process_memory(process);

	process->state = vm_new(memory);
	VECTOR_PUSH(&session->vms, process->state);
	errno = process_memory_errno(memory);
	if (errno == EACCES || errno == EPERM)
		runtime_build_report(
			process->build,
			error_errno("Can't read the memory of process %d", process->pid));
	update(process, 1);
}

static void close_process(struct runtime_process *process)
{
	struct session_vms *session = process->build->runtime->state;

	for (size_t i = 0; i < session->vms.count; i++)
		if (session->vms.items[i] == process->state)
			VECTOR_SWAP_REMOVE(&session->vms, i);
	session->bytes -= vm_bytes(process->state);
	vm_free(process->state);
}

/* Counts what a VM has read since it had `before` bytes. The largest VM makes room. */
static void account(struct runtime_process *process, size_t before)
{
	struct session_vms *session = process->build->runtime->state;
	struct vm *largest = process->state;

	session->bytes += vm_bytes(largest) - before;
	if (session->bytes <= KEPT_BYTES_MAX)
		return;
	VECTOR_EACH(vm, &session->vms)
		if (vm_bytes(*vm) > vm_bytes(largest))
			largest = *vm;
	session->bytes -= vm_bytes(largest);
	vm_forget(largest);
}

static bool is_generated(const struct vm_frame *frame)
{
	return frame->vm->state == VM_RUNNING && code_cache_contains(&frame->vm->code, frame->ip);
}

static bool find_rule(const struct runtime_sample *sample, size_t depth, struct unwind_rule *ret)
{
	struct vm_frame frame = vm_frame_at(sample->process->state, sample, depth);
	size_t before = vm_bytes(frame.vm);

	update(sample->process, sample->batch_began);
	if (!is_generated(&frame))
		return false;
	*ret = hotspot_find_caller(&frame);
	account(sample->process, before);
	return true;
}

/* Any anonymous code may be Java in a process that ended before it could be read. */
static bool may_be_generated(const struct vm_frame *frame)
{
	if (frame->vm->state != VM_UNREAD && frame->vm->state != VM_STARTING)
		return false;

	const struct mapping *mapping = address_space_find(frame->sample->space, frame->ip);

	return mapping && mapping->module->kind == MODULE_ANONYMOUS;
}

static void add_frames(const struct runtime_sample *sample)
{
	bool innermost = true;

	for (size_t depth = 0; depth < unwinder_depth(sample->walk); depth++) {
		struct vm_frame frame = vm_frame_at(sample->process->state, sample, depth);
		size_t before = vm_bytes(frame.vm);

		if (is_generated(&frame)) {
			hotspot_add_frames(&frame, innermost);
			account(sample->process, before);
			innermost = false;
		} else if (may_be_generated(&frame)) {
			runtime_add_frame(sample, depth,
					  &(struct language_frame){.compiled = true});
		}
	}
}

const struct runtime_type hotspot_runtime = {
	.name = "HotSpot",
	.language = LANGUAGE_JAVA,
	.marker = HOTSPOT_MARKER,
	.prefixes = (const char *const[]){"gHotSpotVMStruct", "gHotSpotVMType", NULL},
	.open = open_runtime,
	.close = close_runtime,
	.open_build = open_build,
	.open_process = open_process,
	.close_process = close_process,
	.find_rule = find_rule,
	.add_frames = add_frames,
};
