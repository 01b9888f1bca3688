/*
 * Facts about a kernel task. libbpf ignores what follows "___" in a type's name, so a program may
 * declare other fields of these structures under their plain names.
 */
#pragma once

#include "daemon/bpf/program.bpf.h"

#define PID_NAMESPACE_LEVELS 8 /* how deep the daemon's own may lie */

struct task_struct;

struct ns_common___ids {
	unsigned int inum;
} KERNEL_STRUCT;

struct pid_namespace___ids {
	struct ns_common___ids ns;
} KERNEL_STRUCT;

struct upid___ids {
	int nr;
	struct pid_namespace___ids *ns;
} KERNEL_STRUCT;

struct pid___ids {
	unsigned int level;
	struct upid___ids numbers[1];
} KERNEL_STRUCT;

struct thread_struct___ids {
#ifdef __TARGET_ARCH_arm64
	struct {
		unsigned long tp_value;
	} KERNEL_STRUCT uw;
#else
	unsigned long fsbase;
#endif
} KERNEL_STRUCT;

struct task_struct___ids {
	struct task_struct___ids *group_leader;
	struct pid___ids *thread_pid;
	uint64_t start_time, self_exec_id;
	void *robust_list;
	struct thread_struct___ids thread;
} KERNEL_STRUCT;

#define TASK_READ(task, ...) BPF_CORE_READ((struct task_struct___ids *)(task), __VA_ARGS__)

static __always_inline struct task_struct *task_leader(struct task_struct *task)
{
	return (struct task_struct *)TASK_READ(task, group_leader);
}

/*
 * Where its C library keeps the thread's own data; 0 for a kernel thread. On arm64 a process sets
 * that of its first thread by itself, and the kernel sees it only when the thread next leaves a
 * CPU.
 */
static __always_inline uint64_t task_thread_pointer(struct task_struct *task)
{
#ifdef __TARGET_ARCH_arm64
	return TASK_READ(task, thread.uw.tp_value);
#else
	return TASK_READ(task, thread.fsbase);
#endif
}

/* The head of its list of robust mutexes, which glibc registers for each thread as it starts. */
static __always_inline uint64_t task_robust_list(struct task_struct *task)
{
	return (uint64_t)TASK_READ(task, robust_list);
}

/* When its process began. */
static __always_inline uint64_t task_birth(struct task_struct *task)
{
	return TASK_READ(task, group_leader, start_time);
}

static __always_inline uint64_t task_exec_count(struct task_struct *task)
{
	return TASK_READ(task, self_exec_id);
}

/* Its id in the pid namespace with this inode, or 0 if it is not in there. */
static __always_inline int32_t task_id_in(struct task_struct *task, uint64_t pid_namespace)
{
	struct pid___ids *pid = TASK_READ(task, thread_pid);
	unsigned int levels = BPF_CORE_READ(pid, level) + 1;

	for (unsigned int i = 0; i < PID_NAMESPACE_LEVELS && i < levels; i++) {
		struct upid___ids *id =
			(void *)((char *)pid->numbers + i * bpf_core_type_size(struct upid___ids));

		if (BPF_CORE_READ(id, ns, ns.inum) == pid_namespace)
			return BPF_CORE_READ(id, nr);
	}
	return 0;
}
