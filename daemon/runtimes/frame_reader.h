/*
 * A session's BPF program that runs at each sample (see capture.bpf.h), and what it has captured.
 *
 * Loading it takes tens of milliseconds, so that waits until a runtime needs it.
 */
#pragma once

#include "common/base/cursor.h"
#include "common/base/error.h"
#include "daemon/runtimes/capture_format.h"

struct bpf_object;
struct frame_reader;
struct gate;

/* The gate outlives it. Where the kernel has refused that, frame_reader_load says why. */
struct frame_reader *frame_reader_new(const struct gate *gate);
void frame_reader_free(struct frame_reader *reader);

/* Any thread may call these two. */

/* Only the first call tries. The error stays the reader's. */
const struct error *frame_reader_load(struct frame_reader *reader);
/*
 * For an object that calls capture_frames, before it is loaded. Where `reader` is NULL or can't be
 * loaded, those calls do nothing.
 */
void frame_reader_share(struct frame_reader *reader, struct bpf_object *object);

/* The rest is for the sink's thread. */

/*
 * Takes in all that has been sent, and so the captures of every sample that the sink has. It drops
 * the captures from before `oldest`, which is by CLOCK_MONOTONIC.
 */
void frame_reader_drain(struct frame_reader *reader, uint64_t oldest,
			void (*define)(void *context, unsigned runtime, struct cursor definition),
			void *context);
/*
 * The payload of the capture with this runtime, tid, ip and sp that is nearest in time, valid
 * until the next call. It is empty where there is none. Each thread's samples must come in order.
 */
struct cursor frame_reader_find(struct frame_reader *reader, const struct capture_header *sample);

/* Has every key change, and so be defined again. */
void frame_reader_renew_keys(struct frame_reader *reader);
/* NULL removes the process's settings. */
void frame_reader_configure(struct frame_reader *reader, int32_t pid,
			    const struct capture_settings *settings);
