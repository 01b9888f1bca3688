/* Where rewritten records go: to rotating files, or to a ring in memory. */
#pragma once

#include "daemon/sink/publisher.h"

#include <pthread.h>

struct module_set;
struct pool;

/* What an output shows to other threads. */
struct output_status {
	pthread_mutex_t lock; /* for the next two */
	bool has_file;
	struct file_info file;
	_Atomic uint64_t deadline; /* CLOCK_MONOTONIC: when it next needs a round, even if idle */
	atomic_bool full;	   /* the file has reached its size, and awaits rotate_if_due */
	atomic_bool resting;	   /* set by the collector */
	_Atomic uint64_t next_sequence;
};

/* All of it outlives the output. */
struct output_setup {
	const struct sink_plan *plan;
	struct module_set *modules;
	struct publisher *publisher;
	struct output_status *status;
};

/* The first member of each kind of output. Only the sink's thread calls these. */
struct sink_output {
	struct pool *pool; /* threads that it may use for now, or NULL */

	void (*add)(struct sink_output *output, const struct perf_event_header *record);
	/* Just before end_round for `now`. `data` stands for the chunk's own pieces. */
	void (*add_trace)(struct sink_output *output, const struct aux_chunk *chunk,
			  struct cursor data, const struct clock_pair *now);
	void (*add_gap)(struct sink_output *output, const struct gap_note *gap);
	void (*end_round)(struct sink_output *output, const struct clock_pair *now);
	/* `last` means that no file follows. */
	void (*cut)(struct sink_output *output, const struct output_switch *cut, bool last);
	/* These may be NULL; the first only if no file is ever due. */
	void (*rotate_if_due)(struct sink_output *output);
	void (*resume)(struct sink_output *output);
	void (*flush)(struct sink_output *output);
	/* Removes a file that has not been cut. */
	void (*destroy)(struct sink_output *output);
};

struct error *stream_output_open(const struct output_setup *setup, struct sink_output **ret)
	MUST_USE;
struct error *ring_output_open(const struct output_setup *setup, struct sink_output **ret) MUST_USE;
