/* What a runtime's BPF code works with: the thread that is sampled, and the ring to the daemon. */
#pragma once

#include "daemon/bpf/registers.bpf.h"
#include "daemon/runtimes/capture_format.h"
#include "daemon/runtimes/pthread.bpf.h"

#define CAPTURE_SCRATCH_SIZE 1024

struct capture_record {
	struct capture_header header;
	uint8_t payload[CAPTURE_PAYLOAD_MAX];
	/* For a runtime's variables. The verifier does not follow these, so it is quick with loops.
	 */
	uint64_t scratch[CAPTURE_SCRATCH_SIZE / sizeof(uint64_t)];
};

struct capture {
	struct task_struct *other_task; /* NULL: the thread is the current one */
	struct capture_record *record, *definition;
	uint64_t ip, sp, bp;
	struct pthread_place pthread;
	uint64_t program; /* differs for each process, and after each exec */
	uint64_t key_seed;
	int32_t pid, tid;
};

/* The maps whose names start with "shared_" are the same in every object of a session. */
struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, 4096); /* the daemon sets it */
} shared_ring SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1);
	__type(key, uint32_t);
	__type(value, struct capture_config);
} shared_config SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 1024);
	__type(key, int32_t);
	__type(value, struct capture_settings);
} shared_settings SEC(".maps");

/* The keys that have been defined. One that loses its slot is only defined again. */
#define DEFINED_SLOTS 65536
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, DEFINED_SLOTS);
	__type(key, uint32_t);
	__type(value, uint64_t);
} shared_defined SEC(".maps");

static __always_inline uint64_t capture_mix(uint64_t hash, uint64_t value)
{
	hash = (hash ^ value) * 0x9e3779b97f4a7c15ULL;
	return hash ^ (hash >> 29);
}

/* A read that fails takes a page fault, which costs as much as fifty that succeed. */
static __always_inline bool is_user_pointer(uint64_t value)
{
	return value >= 0x400000 && value < 1ULL << USER_ADDRESS_BITS && value % 8 == 0;
}

/* It fails for a page that is not in memory, and then fills `to` with zeros. */
static __always_inline bool capture_read(const struct capture *capture, void *to, uint32_t size,
					 uint64_t address)
{
	if (capture->other_task)
		return !bpf_copy_from_user_task(to, size, (void *)address, capture->other_task, 0);
	return !bpf_probe_read_user(to, size, (void *)address);
}

/* 0 where it fails. */
static __always_inline uint64_t capture_word(const struct capture *capture, uint64_t address)
{
	uint64_t word = 0;

	capture_read(capture, &word, sizeof(word), address);
	return word;
}

/* What the daemon gave runtime_process_set_capture, or NULL. */
static __always_inline const void *capture_settings(const struct capture *capture,
						    enum runtime_id runtime)
{
	int32_t pid = capture->pid;
	const struct capture_settings *settings = bpf_map_lookup_elem(&shared_settings, &pid);

	return settings && settings->runtime == runtime ? settings->bytes : NULL;
}

static __always_inline bool capture_output(struct capture_record *record, enum runtime_id runtime,
					   enum capture_kind kind, uint64_t size)
{
	barrier_var(size);
	if (size > CAPTURE_PAYLOAD_MAX)
		return false;
	record->header.runtime = runtime;
	record->header.kind = kind;
	return !bpf_ringbuf_output(&shared_ring, record, sizeof(record->header) + size,
				   BPF_RB_NO_WAKEUP);
}

/* Sends the first `size` bytes of capture->record->payload, for this sample. */
static __always_inline void capture_send(const struct capture *capture, enum runtime_id runtime,
					 uint64_t size)
{
	capture_output(capture->record, runtime,
		       capture->other_task ? CAPTURE_OF_SLEEPER : CAPTURE_OF_SAMPLE, size);
}

/*
 * Whether a definition of the key, which has capture->key_seed mixed in, should be sent now. They
 * may fill only half of the ring, so that one process can't crowd out the others' samples.
 */
static __always_inline bool capture_wants_definition(uint64_t key)
{
	uint32_t slot = key % DEFINED_SLOTS;
	const uint64_t *defined = bpf_map_lookup_elem(&shared_defined, &slot);

	return defined && *defined != key &&
	       bpf_ringbuf_query(&shared_ring, BPF_RB_AVAIL_DATA) <
		       bpf_ringbuf_query(&shared_ring, BPF_RB_RING_SIZE) / 2;
}

/* Sends the first `size` bytes of capture->definition->payload. */
static __always_inline void capture_send_definition(const struct capture *capture,
						    enum runtime_id runtime, uint64_t key,
						    uint64_t size)
{
	uint32_t slot = key % DEFINED_SLOTS;
	uint64_t *defined = bpf_map_lookup_elem(&shared_defined, &slot);

	if (defined && capture_output(capture->definition, runtime, CAPTURE_DEFINITION, size))
		*defined = key;
}
