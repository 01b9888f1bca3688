/*
 * Copies the memory behind a system call's arguments while the call is being made.
 *
 * The kernel runs a tracepoint's program for every task, whichever event it was given to, and
 * drops everybody's sample if it returns 0. So these return 1, and look at no task but the
 * target's.
 */
#include "daemon/bpf/program.bpf.h"
#include "daemon/syscalls/memory_reader_maps.h"

#define NAMESPACE_LEVELS 8
#define X86_TS_COMPAT 0x2
#define ARM64_TIF_32BIT (1UL << 22)

struct ns_common {
	unsigned inum;
} KERNEL_STRUCT;

struct pid_namespace {
	struct ns_common ns;
} KERNEL_STRUCT;

struct upid {
	int nr;
	struct pid_namespace *ns;
} KERNEL_STRUCT;

struct pid {
	unsigned level;
	struct upid numbers[1];
} KERNEL_STRUCT;

struct thread_info {
	unsigned long flags;
	uint32_t status;
} KERNEL_STRUCT;

typedef struct {
	int counter;
} KERNEL_STRUCT atomic_t;

struct signal_struct {
	atomic_t live;
} KERNEL_STRUCT;

struct mm_struct {
	unsigned long arg_start, arg_end;
} KERNEL_STRUCT;

struct task_struct {
	struct thread_info thread_info;
	struct mm_struct *mm;
	struct task_struct *group_leader;
	struct pid *thread_pid;
	struct signal_struct *signal;
} KERNEL_STRUCT;

struct linux_binprm {
	const char *filename, *interp;
} KERNEL_STRUCT;

struct enter_record {
	uint64_t common;
	int64_t number;
	uint64_t arguments[SYSCALL_ARGUMENTS];
};

struct exit_record {
	uint64_t common;
	int64_t number, result;
};

/* A call with memory that is still to be copied. */
struct open_call {
	uint64_t arguments[SYSCALL_ARGUMENTS + 1];
	uint32_t key; /* in `captures` */
	uint16_t number;
	uint16_t due; /* a bit for each argument */
};

struct memory_sample {
	struct syscall_memory header;
	char bytes[SYSCALL_MEMORY_MAX + 1] __attribute__((aligned(4)));
};

#define MAP(name, kind, key_type, value_type, count)                                               \
	struct {                                                                                   \
		__uint(type, BPF_MAP_TYPE_##kind);                                                 \
		__uint(max_entries, count);                                                        \
		__type(key, key_type);                                                             \
		__type(value, value_type);                                                         \
	} name SEC(".maps")

MAP(target, ARRAY, uint32_t, struct reader_target, 1);
MAP(traced, HASH, uint32_t, uint32_t, TRACED_TASKS_MAX);
MAP(cgroups, CGROUP_ARRAY, uint32_t, uint32_t, TRACED_CGROUPS_MAX);
MAP(captures, ARRAY, uint32_t, struct call_captures, CAPTURES_END);
MAP(open_calls, LRU_HASH, uint64_t, struct open_call, TRACED_TASKS_MAX);
MAP(scratch, PERCPU_ARRAY, uint32_t, struct memory_sample, 2);
MAP(output, PERF_EVENT_ARRAY, uint32_t, uint32_t, 0);

static __always_inline void *entry_of(void *array, uint32_t index)
{
	return bpf_map_lookup_elem(array, &index);
}

/* As the daemon knows the task, or 0. */
static __noinline uint32_t id_of(struct task_struct *task, uint32_t namespace)
{
	struct pid *pid = BPF_CORE_READ(task, thread_pid);
	char *numbers = (char *)pid + bpf_core_field_offset(pid->numbers);
	unsigned deepest = BPF_CORE_READ(pid, level);

	for (unsigned level = 0; level < NAMESPACE_LEVELS && level <= deepest; level++) {
		struct upid *number = (void *)(numbers + level * bpf_core_type_size(struct upid));

		if (BPF_CORE_READ(number, ns, ns.inum) == namespace)
			return (uint32_t)BPF_CORE_READ(number, nr);
	}
	return 0;
}

static __always_inline bool is_traced_as(struct task_struct *task,
					 const struct reader_target *wanted, uint32_t role)
{
	const uint32_t *roles = entry_of(&traced, id_of(task, wanted->pid_namespace));

	return roles && *roles & role;
}

static __always_inline bool is_target(struct task_struct *task)
{
	const struct reader_target *wanted = entry_of(&target, 0);

	if (!wanted || wanted->whole_machine)
		return wanted;
	for (uint32_t i = 0; i < TRACED_CGROUPS_MAX && i < wanted->cgroup_count; i++)
		if (bpf_current_task_under_cgroup(&cgroups, i) == 1)
			return true;
	return !wanted->cgroup_count &&
	       (is_traced_as(BPF_CORE_READ(task, group_leader), wanted, TRACED_PROCESS) ||
		is_traced_as(task, wanted, TRACED_THREAD));
}

static __always_inline bool makes_compat_call(struct task_struct *task)
{
	if (bpf_core_field_exists(task->thread_info.status))
		return BPF_CORE_READ(task, thread_info.status) & X86_TS_COMPAT;
	return BPF_CORE_READ(task, thread_info.flags) & ARM64_TIF_32BIT;
}

static __always_inline void send(void *context, struct memory_sample *sample, uint64_t size)
{
	if (size > SYSCALL_MEMORY_MAX)
		return;
	sample->header.size = (uint16_t)size;
	bpf_perf_event_output(context, &output, BPF_F_CURRENT_CPU, sample,
			      sizeof(sample->header) + size);
}

/* `length` counts the NUL, and is negative after a fault. */
static __always_inline bool send_text(void *context, struct memory_sample *sample, long length)
{
	uint16_t flags = sample->header.flags;

	if (length <= 0)
		return false;
	sample->header.flags |= length > SYSCALL_MEMORY_MAX ? MEMORY_CUT : 0;
	send(context, sample, (uint64_t)length - 1);
	sample->header.flags = flags;
	return true;
}

static __always_inline long read_text(struct memory_sample *sample, uint64_t address)
{
	/* Older kernels, such as 6.1, leave the NUL of an empty text out of its length. */
	return bpf_probe_read_user_str(sample->bytes, sizeof(sample->bytes), (void *)address) ?: 1;
}

static __always_inline void send_end(void *context, struct memory_sample *sample, bool goes_on)
{
	sample->header.flags |= goes_on ? MEMORY_END | MEMORY_CUT : MEMORY_END;
	send(context, sample, 0);
}

static __noinline bool copy_texts(void *context, struct memory_sample *sample, uint64_t array)
{
	uint32_t width = sample->header.flags & MEMORY_COMPAT ? 4 : 8;

	for (uint32_t i = 0; i <= SYSCALL_TEXTS_MAX; i++) {
		uint64_t item = 0;

		sample->header.index = (uint8_t)i;
		if (bpf_probe_read_user(&item, width, (void *)(array + i * width)))
			return false;
		if (!item || i == SYSCALL_TEXTS_MAX) {
			send_end(context, sample, item);
			break;
		}
		if (!send_text(context, sample, read_text(sample, item)))
			return false;
	}
	return true;
}

static __always_inline struct memory_sample *
begin_sample(uint32_t slot, const struct open_call *call, uint32_t argument, uint16_t flags)
{
	struct memory_sample *sample = entry_of(&scratch, slot);

	if (sample)
		sample->header = (struct syscall_memory){
			.number = call->number,
			.argument = (uint8_t)argument,
			.flags = flags | (call->key >= COMPAT_CALLS ? MEMORY_COMPAT : 0),
		};
	return sample;
}

/* False if it is worth another try: a program can't bring a page in, but the call will. */
static __always_inline bool copy_argument(void *context, const struct open_call *call,
					  uint32_t argument, struct capture capture, bool at_exit,
					  int64_t result)
{
	struct memory_sample *sample =
		begin_sample(0, call, argument, at_exit ? MEMORY_AT_EXIT : 0);
	uint64_t address = call->arguments[argument], size = capture.size;

	if (!sample || !address)
		return true;
	if (capture.kind == CAPTURE_TEXTS)
		return copy_texts(context, sample, address);
	if (capture.kind == CAPTURE_TEXT || capture.kind == CAPTURE_PROGRAM)
		return send_text(context, sample, read_text(sample, address));
	if (capture.kind == CAPTURE_OUTPUT && (!at_exit || result < 0))
		return false;
	if (capture.size_from == SIZE_NEXT_ARGUMENT && call->arguments[argument + 1] < size)
		size = call->arguments[argument + 1];
	if (capture.size_from == SIZE_RESULT && (uint64_t)result < size)
		size = (uint64_t)result;
	barrier_var(size);
	if (size > SYSCALL_MEMORY_MAX ||
	    bpf_probe_read_user(sample->bytes, (uint32_t)size, (void *)address))
		return false;
	send(context, sample, size);
	return true;
}

/* Sends the array of arguments, and makes the call the one that it stands for. */
static __always_inline const struct call_captures *
unwrap_socketcall(void *context, struct memory_sample *sample, struct open_call *call)
{
	const uint32_t *words = (const uint32_t *)sample->bytes;
	uint32_t size = SYSCALL_ARGUMENTS * sizeof(*words);

	if (call->arguments[0] >= CAPTURES_END - SOCKET_CALLS ||
	    bpf_probe_read_user(sample->bytes, size, (void *)call->arguments[1])) {
		send(context, sample, 0);
		return NULL;
	}
	send(context, sample, size);
	call->key = SOCKET_CALLS + (uint32_t)call->arguments[0];
#pragma unroll
	for (uint32_t i = 0; i < SYSCALL_ARGUMENTS; i++)
		call->arguments[i] = words[i];
	return entry_of(&captures, call->key);
}

SEC("tracepoint")
int at_enter(struct enter_record *record)
{
	uint64_t key = bpf_get_current_task();
	struct task_struct *task = (void *)key;

	if ((uint64_t)record->number >= SYSCALL_NUMBERS || !is_target(task))
		return 1;

	bool compat = makes_compat_call(task);
	struct open_call call = {.number = (uint16_t)record->number,
				 .key = (uint32_t)record->number +
					(compat ? COMPAT_CALLS : NATIVE_CALLS)};
	const struct call_captures *wanted = entry_of(&captures, call.key);
	struct memory_sample *sample = begin_sample(0, &call, SYSCALL_ARGUMENTS, 0);

	if (!wanted || !wanted->selected || !sample)
		return 1;
#pragma unroll
	for (uint32_t i = 0; i < SYSCALL_ARGUMENTS; i++)
		call.arguments[i] = record->arguments[i] & (compat ? UINT32_MAX : UINT64_MAX);
	if (wanted->is_socketcall)
		wanted = unwrap_socketcall(record, sample, &call);
	else if (compat)
		send(record, sample, 0);
	if (!wanted)
		return 1;
#pragma unroll
	for (uint32_t i = 0; i < SYSCALL_ARGUMENTS; i++)
		if (wanted->arguments[i].kind &&
		    !copy_argument(record, &call, i, wanted->arguments[i], false, 0))
			call.due |= 1U << i;
	if (call.due)
		bpf_map_update_elem(&open_calls, &key, &call, BPF_ANY);
	return 1;
}

/* Takes the current task's open call. */
static __always_inline const struct call_captures *close_call(struct open_call *ret)
{
	uint64_t key = bpf_get_current_task();
	const struct open_call *call = bpf_map_lookup_elem(&open_calls, &key);

	if (!call)
		return NULL;
	*ret = *call;
	bpf_map_delete_elem(&open_calls, &key);
	return entry_of(&captures, ret->key);
}

SEC("tracepoint")
int at_exit(struct exit_record *record)
{
	struct open_call call;
	const struct call_captures *wanted = close_call(&call);

	if (!wanted || record->number != call.number)
		return 1;
#pragma unroll
	for (uint32_t i = 0; i < SYSCALL_ARGUMENTS; i++)
		if (call.due & 1U << i)
			copy_argument(record, &call, i, wanted->arguments[i], true, record->result);
	return 1;
}

/* The new program's arguments, which lie one after another. */
static __noinline void copy_new_arguments(void *context, struct memory_sample *sample)
{
	struct task_struct *task = (void *)bpf_get_current_task();
	uint64_t at = BPF_CORE_READ(task, mm, arg_start), end = BPF_CORE_READ(task, mm, arg_end);

	for (uint32_t i = 0; i <= SYSCALL_TEXTS_MAX; i++) {
		sample->header.index = (uint8_t)i;
		if (at >= end || i == SYSCALL_TEXTS_MAX) {
			send_end(context, sample, at < end);
			return;
		}

		long length = read_text(sample, at);

		if (!send_text(context, sample, length) || length > SYSCALL_MEMORY_MAX)
			return;
		at += (uint64_t)length;
	}
}

/* The caller's memory is gone when an exec returns, but the kernel has kept what it read. */
SEC("raw_tp/sched_process_exec")
int at_exec(struct bpf_raw_tracepoint_args *context)
{
	struct linux_binprm *program = (void *)context->args[2];
	struct open_call call;
	const struct call_captures *wanted = close_call(&call);

	if (!wanted || wanted->arguments[0].kind != CAPTURE_PROGRAM)
		return 0;

	/* This can interrupt the others, so it has scratch memory of its own. */
	struct memory_sample *sample = begin_sample(1, &call, 0, MEMORY_AT_EXIT);
	const char *path = BPF_CORE_READ(program, filename);

	if (!sample)
		return 0;
	if (call.due & 1)
		send_text(context, sample,
			  bpf_probe_read_kernel_str(sample->bytes, sizeof(sample->bytes), path));
	sample->header.argument = 1;
	/* A script's interpreter gets other arguments than the caller gave. */
	if (call.due & 2 && BPF_CORE_READ(program, interp) == path)
		copy_new_arguments(context, sample);
	return 0;
}

SEC("raw_tp/sched_process_fork")
int at_fork(struct bpf_raw_tracepoint_args *context)
{
	struct task_struct *parent = (void *)context->args[0], *child = (void *)context->args[1];
	const struct reader_target *wanted = entry_of(&target, 0);
	uint32_t role = TRACED_PROCESS;

	if (!wanted || BPF_CORE_READ(child, group_leader) != child ||
	    !is_traced_as(BPF_CORE_READ(parent, group_leader), wanted, TRACED_PROCESS))
		return 0;

	uint32_t id = id_of(child, wanted->pid_namespace);

	if (id)
		bpf_map_update_elem(&traced, &id, &role, BPF_ANY);
	return 0;
}

SEC("raw_tp/sched_process_exit")
int at_task_end(struct bpf_raw_tracepoint_args *context)
{
	struct task_struct *task = (void *)context->args[0];
	const struct reader_target *wanted = entry_of(&target, 0);
	uint64_t key = (uint64_t)task;

	if (!wanted)
		return 0;
	bpf_map_delete_elem(&open_calls, &key);

	uint32_t id = id_of(task, wanted->pid_namespace);
	const uint32_t *roles = entry_of(&traced, id);

	if (roles && *roles == TRACED_THREAD)
		bpf_map_delete_elem(&traced, &id);
	if (BPF_CORE_READ(task, signal, live.counter) == 0) {
		id = id_of(BPF_CORE_READ(task, group_leader), wanted->pid_namespace);
		bpf_map_delete_elem(&traced, &id);
	}
	return 0;
}
