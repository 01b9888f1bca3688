/*
 * Takes, at the moment of a sample, what a runtime will have overwritten by the time that the
 * daemon sees the sample. Any BPF program may call capture_frames, once frame_reader_share has
 * given its object the session's maps.
 */
#pragma once

#include "daemon/bpf/registers.bpf.h"
#include "daemon/bpf/task.bpf.h"
#include "daemon/runtimes/capture_io.bpf.h"
#include "daemon/runtimes/python/frames.bpf.h"
#include "daemon/runtimes/v8/frames.bpf.h"

enum capture_mode {
	CAPTURE_CURRENT,
	CAPTURE_OTHER, /* a thread that is asleep, from a sleepable program */
	CAPTURE_MODE_COUNT,
};

/* Each mode has two, since a sleepable program can be interrupted by one that is not. */
struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 2 * CAPTURE_MODE_COUNT);
	__type(key, uint32_t);
	__type(value, struct capture_record);
} capture_records SEC(".maps");

static __always_inline void capture_take_registers(struct capture *capture,
						   const bpf_user_pt_regs_t *registers)
{
	capture->ip = PT_REGS_IP(registers);
	capture->sp = PT_REGS_SP(registers);
	capture->bp = PT_REGS_FP(registers);
}

/* False for a thread that the daemon can't see, or that has no runtime's thread pointer. */
static __always_inline bool capture_begin(struct capture *capture, struct task_struct *task,
					  enum capture_mode mode)
{
	uint32_t first = 0, record = 2 * mode, definition = 2 * mode + 1;
	const struct capture_config *config = bpf_map_lookup_elem(&shared_config, &first);

	*capture = (struct capture){
		.other_task = mode == CAPTURE_OTHER ? task : NULL,
		.record = bpf_map_lookup_elem(&capture_records, &record),
		.definition = bpf_map_lookup_elem(&capture_records, &definition),
		.pthread = pthread_find(task),
	};
	if (!config || !config->pid_namespace || !capture->record || !capture->definition ||
	    !capture->pthread.self)
		return false;
	capture_take_registers(capture, task_user_registers(task));
	capture->tid = task_id_in(task, config->pid_namespace);
	capture->pid = task_id_in(task_leader(task), config->pid_namespace);
	capture->program = capture_mix(capture_mix(task_birth(task), task_exec_count(task)),
				       (uint64_t)capture->pid);
	capture->key_seed = capture_mix(config->key_seed, capture->program);
	return capture->tid;
}

static __always_inline void capture_finish(struct capture *capture, uint64_t time)
{
	capture->record->header = (struct capture_header){
		.tid = capture->tid, .time = time, .ip = capture->ip, .sp = capture->sp};
	python_capture(capture);
#ifdef __TARGET_ARCH_x86
	v8_capture(capture);
#endif
}

/* `time` is the sample's, by CLOCK_MONOTONIC. */
static __always_inline void capture_frames(struct task_struct *task, uint64_t time,
					   enum capture_mode mode)
{
	struct capture capture;

	if (capture_begin(&capture, task, mode))
		capture_finish(&capture, time);
}
