/* Batches of work, on their way from the collector to the sink's thread. */
#pragma once

#include "common/perfdata/notes.h"
#include "daemon/sink/sink_config.h"

#include <pthread.h>

enum command_kind {
	COMMAND_AUX,
	COMMAND_GAP,
	COMMAND_ROUND,
	COMMAND_ROTATE_IF_DUE,
	COMMAND_SWITCH,
	COMMAND_LAST_SWITCH,
	COMMAND_RESUME,
};

/* An aux_chunk whose bytes are in one piece. */
struct trace_piece {
	struct aux_chunk chunk; /* without its data */
	size_t position, size;	/* in the batch's `trace` */
};

struct sink_command {
	enum command_kind kind;
	size_t position; /* it follows this many bytes of the batch's records */
	union {
		struct trace_piece aux;
		struct gap_note gap;
		struct clock_pair now;
		struct output_switch cut;
	};
};

/* Among a batch's records, a mapping has this form. The type is never written to a file. */
#define RECORD_QUEUED_MAPPING UINT32_MAX

struct queued_mapping {
	struct perf_event_header header;
	struct binary *binary; /* a reference, until the sink's thread takes it; or NULL */
	_Alignas(uint64_t) struct perf_event_header mmap[]; /* the whole MMAP2 record */
};

struct batch {
	struct buffer records, trace;
	size_t lent; /* bytes of trace that are still in the kernel's buffers */
	VECTOR(struct sink_command) commands;
	bool flush;	      /* all that has come so far is then due in the file */
	bool offered;	      /* its samples are being unwound ahead of their turn */
	uint64_t spare_until; /* CLOCK_MONOTONIC */
	struct batch *prev, *next;
};

struct queue {
	pthread_mutex_t lock;
	pthread_cond_t filled;
	struct batch *waiting;	 /* oldest first */
	struct batch *unoffered; /* the first of those that is not `offered` */
	struct batch *spare;	 /* kept for their memory, newest first */
	bool closed;
	uint64_t busy_until;  /* CLOCK_MONOTONIC, or 0 while quiet; the taker's alone */
	_Atomic size_t bytes; /* in the batches that are waiting or being worked on */
};

static inline size_t batch_size(const struct batch *batch)
{
	return batch->records.size + batch->trace.size + batch->lent;
}

void batch_free(struct batch *batch);
/* Takes the reference, and gives the copy of the record. */
struct perf_event_header *batch_add_mapping(struct batch *batch,
					    const struct perf_event_header *record,
					    struct binary *binary);

void queue_init(struct queue *queue);
void queue_clear(struct queue *queue);

/* Takes a full batch and gives an empty one. */
struct batch *queue_exchange(struct queue *queue, struct batch *full);
void queue_close(struct queue *queue);

/* Waits for a batch. NULL once the queue is closed and empty. */
struct batch *queue_take(struct queue *queue);
/* For the taker: each waiting batch once, oldest first, or NULL. It stays in the queue. */
struct batch *queue_next_unoffered(struct queue *queue);
/* Gives back a batch whose binaries have all been taken. */
void queue_recycle(struct queue *queue, struct batch *batch);
