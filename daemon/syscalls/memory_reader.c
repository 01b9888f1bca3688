#include "daemon/syscalls/memory_reader.h"

#include "common/base/text.h"
#include "common/host/host.h"
#include "common/syscalls/selection.h"
#include "common/syscalls/signature.h"
#include "daemon/bpf/object.h"
#include "daemon/syscalls/memory_reader_maps.h"

#include <sys/ioctl.h>
#include <sys/stat.h>

static const unsigned char program_bytes[] = {
#include "memory_reader.bpf.bytes.h"
};

static const char *const task_programs[] = {"at_exec", "at_fork", "at_task_end"};

struct memory_reader {
	struct bpf_object *object;
	struct bpf_link *links[ARRAY_SIZE(task_programs)];
	int holders[2]; /* a program stays on its tracepoint for as long as its event is open */
};

static struct error *put(const struct memory_reader *reader, const char *map, uint32_t key,
			 const void *value)
{
	if (bpf_map_update_elem(bpf_object__find_map_fd_by_name(reader->object, map), &key, value,
				BPF_ANY) < 0)
		return error_errno("Can't fill the BPF map '%s'", map);
	return NULL;
}

static struct error *describe_call(const struct memory_reader *reader, const char *selection,
				   uint32_t key)
{
	struct syscall_abi abi = syscall_abi_of(NULL, key >= COMPAT_CALLS);
	AUTO_FREE char *name = key >= SOCKET_CALLS ? xstrdup(socketcall_name(key - SOCKET_CALLS))
						   : syscall_name(abi, key % SYSCALL_NUMBERS);
	struct syscall_signature signature = syscall_signature_of(abi, name);
	struct call_captures captures = {
		.selected = true, .is_socketcall = abi.is_32_bit && text_equal(name, "socketcall")};

	if (!syscall_selection_needs(selection, abi, name))
		return NULL;
	for (size_t i = 0; i < signature.count; i++)
		captures.arguments[signature.arguments[i].slot] =
			signature.arguments[i].type->capture;
	return put(reader, "captures", key, &captures);
}

/*
 * The holder is an event of its own, which never counts. One that is inherited won't do: from
 * Linux 6.10, the end of any child's copy takes the program off the tracepoint.
 */
static struct error *attach(const struct memory_reader *reader, const char *name,
			    uint64_t tracepoint, int *ret_holder)
{
	const struct bpf_program *program = bpf_object__find_program_by_name(reader->object, name);
	struct perf_event_attr attr = {.type = PERF_TYPE_TRACEPOINT,
				       .size = sizeof(attr),
				       .config = tracepoint,
				       .disabled = 1};

	*ret_holder = perf_open(&attr, 0, -1, -1, 0);
	if (*ret_holder < 0 ||
	    ioctl(*ret_holder, PERF_EVENT_IOC_SET_BPF, bpf_program__fd(program)) < 0)
		return error_errno("Can't attach a BPF program to system calls");
	return NULL;
}

struct error *memory_reader_load(const char *selection, uint64_t enter_id, uint64_t exit_id,
				 struct memory_reader **ret)
{
	AUTO(memory_reader_destroy) struct memory_reader *reader = NEW(struct memory_reader);

	reader->holders[0] = reader->holders[1] = -1;
	TRY(bpf_embedded_open("syscalls", program_bytes, sizeof(program_bytes), &reader->object));
	TRY(bpf_embedded_load(reader->object));
	for (uint32_t key = 0; key < CAPTURES_END; key++)
		TRY(describe_call(reader, selection, key));
	for (size_t i = 0; i < ARRAY_SIZE(task_programs); i++) {
		reader->links[i] = bpf_program__attach(
			bpf_object__find_program_by_name(reader->object, task_programs[i]));
		if (!reader->links[i])
			return error_errno("Can't attach the BPF program %s", task_programs[i]);
	}
	TRY(attach(reader, "at_exit", exit_id, &reader->holders[0]));
	TRY(attach(reader, "at_enter", enter_id, &reader->holders[1]));
	*ret = MOVE(reader);
	return NULL;
}

void memory_reader_destroy(struct memory_reader *reader)
{
	if (!reader)
		return;
	for (size_t i = 0; i < ARRAY_SIZE(reader->links); i++)
		bpf_link__destroy(reader->links[i]);
	for (size_t i = 0; i < ARRAY_SIZE(reader->holders); i++)
		fd_close(&reader->holders[i]);
	bpf_object__close(reader->object);
	free(reader);
}

struct error *memory_reader_aim(struct memory_reader *reader,
				const struct memory_reader_target *target)
{
	struct stat namespace;

	if (stat("/proc/self/ns/pid", &namespace) < 0)
		return error_errno("Can't identify the pid namespace");
	for (uint32_t i = 0; i < target->cgroup_count; i++)
		TRY(put(reader, "cgroups", i, &target->cgroup_fds[i]));
	TRY(put(reader, "target", 0,
		&(struct reader_target){
			.pid_namespace = (uint32_t) namespace.st_ino,
			.cgroup_count = (uint32_t)target->cgroup_count,
			.whole_machine = !target->of_tasks && !target->cgroup_count,
		}));
	VECTOR_EACH(tid, target->threads)
		TRY(put(reader, "traced", (uint32_t)*tid, &(uint32_t){TRACED_THREAD}));
	VECTOR_EACH(pid, target->processes)
		TRY(put(reader, "traced", (uint32_t)*pid, &(uint32_t){TRACED_PROCESS}));
	return NULL;
}

struct error *memory_reader_set_output(struct memory_reader *reader, int cpu, int event_fd)
{
	return put(reader, "output", (uint32_t)cpu, &event_fd);
}
