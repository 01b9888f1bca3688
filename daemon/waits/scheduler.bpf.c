/*
 * Times each wait of the target's threads, and has the kernel take a stack for the selected ones.
 * A thread's stack does not change while it waits, so it is taken at the wait's end, when the
 * length is known. One wait passes through these programs:
 *
 *   leave_cpu   on the target's context-switches event, which so decides what is traced
 *   wake_up     in the waker
 *   pick_next   in the thread before it: selects, and reads the kernel's stack
 *   resume_*    in the thread itself, whose registers and memory the sample needs
 *
 * `scan` lists the waits that have not ended yet, and `capture_sleepers` takes their Python frames.
 */
#include "daemon/bpf/program.bpf.h"
#include "daemon/runtimes/capture.bpf.h"
#include "daemon/waits/reports.h"

#define TASK_UNINTERRUPTIBLE 0x2
#define TASK_NOLOAD 0x400
#define PF_IO_WORKER 0x10
#define PF_KTHREAD 0x200000

/* In a wait's `since`: a scan has listed it, so its end must be reported, however short it is. */
#define SCANNED 1ULL

struct upid {
	int nr;
} KERNEL_STRUCT;

struct pid {
	unsigned int level;
	struct upid numbers[1];
} KERNEL_STRUCT;

struct thread_info {
	uint32_t cpu;
} KERNEL_STRUCT;

struct sched_entity {
	unsigned char sched_delayed;
} KERNEL_STRUCT;

struct kernfs_node {
	uint64_t id;
} KERNEL_STRUCT;

struct cgroup {
	struct kernfs_node *kn;
} KERNEL_STRUCT;

struct css_set {
	struct cgroup *dfl_cgrp;
} KERNEL_STRUCT;

struct task_struct {
	struct thread_info thread_info;
	unsigned int __state, flags;
	unsigned int on_cpu, on_rq; /* unsigned, so that libbpf can fit the load to their size */
	int exit_state, pid;
	struct sched_entity se;
	unsigned long nvcsw, nivcsw;
	struct task_struct *group_leader;
	struct pid *thread_pid;
	struct mm_struct *mm;
	struct css_set *cgroups;
} KERNEL_STRUCT;

struct pt_regs___whole {
	unsigned long sp;
} KERNEL_STRUCT;

struct bpf_iter_meta {
	struct seq_file *seq;
} KERNEL_STRUCT;

struct bpf_iter__task {
	struct bpf_iter_meta *meta;
	struct task_struct *task;
} KERNEL_STRUCT;

struct thread_waits {
	uint64_t since; /* 0 while it runs */
	uint64_t woken;
	uint64_t switches; /* the kernel's count when it left, which tells one wait from the next */
	uint32_t cpu;
	uint16_t state;
	uint16_t traced; /* as far as is known, it still belongs to the target */
	struct wait_sampler sampler;
	bool wants_frames; /* a scan has just taken its stack */
};

struct cpu_waits {
	struct wait_budget budget;
	uint64_t resuming; /* the id of the thread that `report` is for, or 0 */
	struct ended_wait_report report;
};

struct {
	__uint(type, BPF_MAP_TYPE_TASK_STORAGE);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__type(key, int);
	__type(value, struct thread_waits);
} threads SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, uint32_t);
	__type(value, struct cpu_waits);
} cpus SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__uint(max_entries, 1);
	__type(key, uint32_t);
	__type(value, struct wait_control);
} control SEC(".maps");

/* Too large for a program's stack. One scan runs at a time. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1);
	__type(key, uint32_t);
	__type(value, struct open_wait_stack);
} scanned_stack SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_PERF_EVENT_ARRAY);
	__type(key, uint32_t);
	__type(value, uint32_t);
} outputs SEC(".maps");

static __always_inline void *only_entry(void *map)
{
	uint32_t key = 0;

	return bpf_map_lookup_elem(map, &key);
}

static __always_inline void count_missed(void)
{
	struct wait_control *shared = only_entry(&control);

	if (shared)
		__sync_fetch_and_add(&shared->missed, 1);
}

static __always_inline uint64_t switches_of(const struct task_struct *task)
{
	return task->nvcsw + task->nivcsw;
}

static __always_inline enum wait_state state_of(struct task_struct *task)
{
	unsigned int state = task->__state;
	/* From Linux 6.12, a thread that goes to sleep may stay on the run queue for a while. */
	bool delayed = bpf_core_field_exists(task->se.sched_delayed) && task->se.sched_delayed;

	if (!state || (task->on_rq && !delayed))
		return WAIT_RUNNABLE;
	/* An idle kernel worker sleeps uninterruptibly too, but adds nothing to the load. */
	return (state & (TASK_UNINTERRUPTIBLE | TASK_NOLOAD)) == TASK_UNINTERRUPTIBLE
		       ? WAIT_DISK
		       : WAIT_SLEEPING;
}

static __always_inline void begin_wait(struct thread_waits *thread, struct task_struct *task)
{
	uint64_t now = bpf_ktime_get_ns() & ~SCANNED;

	thread->state = state_of(task);
	thread->woken = thread->state == WAIT_RUNNABLE ? now : 0;
	thread->switches = switches_of(task);
	thread->cpu = task->thread_info.cpu;
	thread->traced = true;
	barrier();
	thread->since = now;
}

static __always_inline void read_kernel_stack(struct task_struct *task, struct kernel_stack *stack)
{
	long size = bpf_get_task_stack(task, stack->frames, sizeof(stack->frames), 0);

	stack->depth = size > 0 ? (uint64_t)size / sizeof(stack->frames[0]) : 0;
}

SEC("perf_event")
int leave_cpu(__attribute__((unused)) void *context)
{
	struct task_struct *task = bpf_get_current_task_btf();

	if (!task->pid || task->exit_state)
		return 0;

	struct thread_waits *thread =
		bpf_task_storage_get(&threads, task, NULL, BPF_LOCAL_STORAGE_GET_F_CREATE);

	if (!thread || (thread->since && thread->switches != switches_of(task)))
		count_missed();
	if (thread)
		begin_wait(thread, task);
	return 0;
}

SEC("tp_btf/sched_wakeup")
int wake_up(uint64_t *arguments)
{
	struct thread_waits *thread =
		bpf_task_storage_get(&threads, (struct task_struct *)arguments[0], NULL, 0);

	if (thread && thread->since && !thread->woken)
		thread->woken = bpf_ktime_get_ns();
	return 0;
}

/* A new thread waits for its first turn without ever having left a CPU. */
SEC("tp_btf/sched_wakeup_new")
int wake_up_new(uint64_t *arguments)
{
	struct task_struct *task = (struct task_struct *)arguments[0];
	struct thread_waits *parent =
		bpf_task_storage_get(&threads, bpf_get_current_task_btf(), NULL, 0);
	struct wait_control *shared = only_entry(&control);

	if (!parent || !parent->traced || !shared || !shared->follow_forks)
		return 0;

	struct thread_waits *thread =
		bpf_task_storage_get(&threads, task, NULL, BPF_LOCAL_STORAGE_GET_F_CREATE);

	if (thread)
		begin_wait(thread, task);
	return 0;
}

/* Ends the task's wait, if it has one. Gives the CPU's entry if that now holds a report of it. */
static __always_inline struct cpu_waits *end_wait(struct task_struct *task)
{
	struct thread_waits *thread =
		task->pid ? bpf_task_storage_get(&threads, task, NULL, 0) : NULL;

	if (!thread || !thread->since)
		return NULL;

	struct wait_control *shared = only_entry(&control);
	struct cpu_waits *cpu = only_entry(&cpus);
	uint64_t since = __sync_lock_test_and_set(&thread->since, 0), now = bpf_ktime_get_ns();
	uint64_t start = since & ~SCANNED;

	if (!shared || !cpu || !since || start > now || !thread->traced ||
	    thread->switches != switches_of(task))
		return NULL;

	uint64_t woken = thread->woken >= start && thread->woken <= now ? thread->woken : now;
	struct wait_lengths lengths = {
		.blocked = woken - start, .runnable = now - woken, .state = thread->state};

	if (!(since & SCANNED) &&
	    !wait_select(&shared->policy, &cpu->budget, &thread->sampler, &lengths, now))
		return NULL;
	if (cpu->resuming)
		count_missed();
	cpu->resuming = (uint32_t)task->pid;
	cpu->report.lengths = lengths;
	cpu->report.cpu = thread->cpu;
	cpu->report.scanned = since & SCANNED;
	cpu->report.kernel.depth = 0;
	return cpu;
}

SEC("tp_btf/sched_switch")
int pick_next(uint64_t *arguments)
{
	struct task_struct *task = (struct task_struct *)arguments[2];
	struct cpu_waits *cpu = end_wait(task);

	if (cpu)
		read_kernel_stack(task, &cpu->report.kernel);
	return 0;
}

static __always_inline int resume(void *context)
{
	struct task_struct *task = bpf_get_current_task_btf();
	/* Now and then the kernel skips pick_next. That costs the wait its kernel frames alone. */
	struct cpu_waits *cpu = end_wait(task) ?: only_entry(&cpus);

	if (!cpu || !cpu->resuming)
		return 0;
	if (cpu->resuming == (uint32_t)task->pid) {
		uint64_t size = offsetof(struct ended_wait_report, kernel.frames) +
				(cpu->report.kernel.depth & KERNEL_FRAMES_MAX) * sizeof(uint64_t);

		capture_frames(task, bpf_ktime_get_ns(), CAPTURE_CURRENT);
		bpf_perf_event_output(context, &outputs, BPF_F_CURRENT_CPU, &cpu->report, size);
	} else {
		count_missed();
	}
	cpu->resuming = 0;
	return 0;
}

SEC("raw_tp/sched_exit_tp")
int resume_at_tracepoint(void *context)
{
	return resume(context);
}

/* Before Linux 6.16, no tracepoint comes after a switch. */
SEC("kprobe")
int resume_at_kprobe(void *context)
{
	return resume(context);
}

/* The id that the scanning daemon knows the task by. */
static __always_inline int32_t id_of(const struct task_struct *task)
{
	const struct task_struct *daemon = bpf_get_current_task_btf();
	/* Linux 6.1 allows no arithmetic on a pointer whose type it knows, so this one is copied.
	 */
	const struct pid *pid = BPF_CORE_READ(task, thread_pid);
	uint64_t place = (uint64_t)&pid->numbers[0].nr;
	int32_t id = 0;

	barrier_var(place);
	bpf_probe_read_kernel(&id, sizeof(id),
			      (const char *)place + (uint64_t)daemon->thread_pid->level *
							    bpf_core_type_size(struct upid));
	return id;
}

/* Gives the thread's entry, if it has one now. */
static __always_inline struct thread_waits *update_membership(const struct wait_control *shared,
							      struct task_struct *task, int32_t tid)
{
	uint64_t bit = (uint32_t)tid % TASK_IDS_MAX;
	bool listed = shared->adopt_listed && shared->listed[bit / 64] >> bit % 64 & 1;
	struct thread_waits *thread = bpf_task_storage_get(
		&threads, task, NULL, listed ? BPF_LOCAL_STORAGE_GET_F_CREATE : 0);

	if (!thread)
		return NULL;
	if (!listed) {
		/* One that is newer than the list has not been scanned either. */
		if (shared->disown_unlisted && (!thread->since || thread->since & SCANNED))
			thread->traced = false;
		return thread;
	}
	if ((thread->since && thread->traced) || task->on_cpu) {
		thread->traced = true;
		return thread;
	}
	begin_wait(thread, task);
	/* A thread that got a CPU meanwhile has passed the program that would end this wait. */
	if (task->on_cpu)
		thread->since = 0;
	return thread;
}

SEC("iter/task")
int scan(struct bpf_iter__task *context)
{
	struct task_struct *task = context->task;
	struct wait_control *shared = only_entry(&control);
	struct open_wait_stack *stack = only_entry(&scanned_stack);

	if (!task || !shared || !stack || task->exit_state)
		return 0;

	struct open_wait_report report = {.tid = id_of(task)};
	struct thread_waits *thread = update_membership(shared, task, report.tid);
	uint64_t since = thread ? thread->since : 0;

	if (!since || !thread->traced || task->on_cpu || thread->switches != switches_of(task))
		return 0;
	report.pid = id_of(task->group_leader);
	report.cgroup = task->cgroups->dfl_cgrp->kn->id;
	report.since = since & ~SCANNED;
	report.woken = thread->woken;
	report.cpu = thread->cpu;
	report.state = thread->state;
	report.has_stack = !(since & SCANNED) || shared->repeat_stacks;
	if (__sync_val_compare_and_swap(&thread->since, since, since | SCANNED) != since)
		return 0;
	bpf_seq_write(context->meta->seq, &report, sizeof(report));
	if (!report.has_stack)
		return 0;

	uint32_t size = bpf_core_type_size(struct pt_regs___whole);

	stack->has_user_mode = task->mm && !(task->flags & (PF_KTHREAD | PF_IO_WORKER));
	thread->wants_frames = stack->has_user_mode;
	bpf_probe_read_kernel(stack->registers,
			      size < sizeof(stack->registers) ? size : sizeof(stack->registers),
			      (const void *)bpf_task_pt_regs(task));
	read_kernel_stack(task, &stack->kernel);
	bpf_seq_write(context->meta->seq, stack, sizeof(*stack));
	return 0;
}

SEC("iter.s/task")
int capture_sleepers(struct bpf_iter__task *context)
{
	struct task_struct *task = context->task;
	struct thread_waits *thread = task ? bpf_task_storage_get(&threads, task, NULL, 0) : NULL;

	if (!thread || !thread->wants_frames)
		return 0;
	thread->wants_frames = false;
	capture_frames(task, bpf_ktime_get_ns(), CAPTURE_OTHER);
	return 0;
}
