/*
 * One run of a session, as the main thread sees it: a collector thread with its events, triggers
 * and sink. No call here blocks. Results come back as notices: first NOTICE_RUNNING,
 * NOTICE_WAITING or NOTICE_PAUSED, or else NOTICE_ENDED with the reason it could not start.
 *
 * NOTICE_ENDED gives one of these reasons: request, shutdown, target-exited, duration,
 * max-samples, trigger-count, error. A request that it overtakes gets no notice of its own.
 */
#pragma once

#include "common/protocol/options.h"
#include "daemon/sink/notice.h"

struct task_identities;
struct catalog;
struct host;
struct recorder;

/* The recorder copies this struct, the name and the options. The rest outlives it. */
struct recorder_config {
	const char *session;
	const struct session_options *options;
	const struct host *host;
	struct catalog *catalog;
	int dir_fd;
	uint64_t first_sequence;
	bool awaits_disk;	       /* as in struct sink_config */
	struct session_totals *totals; /* max-samples and trigger-count apply to these */
	struct notifier notifier;
	uint64_t started;     /* wall clock; `duration` counts from here */
	uint64_t interrupted; /* wall clock, or 0: when an earlier daemon last recorded; a gap */
	const struct task_identities *identities; /* of a run that is resumed; else NULL */
	bool paused;		     /* open the events but leave them off */
};

struct descriptor_info {
	int fd;
	const char *event; /* valid until recorder_free */
	int32_t tid, cpu;  /* -1: any */
	bool mapped;
	int output_to; /* the fd whose buffer it shares, or -1 */
};

struct descriptor_infos {
	struct descriptor_info *items;
	size_t count, capacity;
};

struct error *recorder_start(const struct recorder_config *config, struct recorder **ret) MUST_USE;
/* Only after NOTICE_ENDED. */
void recorder_free(struct recorder *recorder);

/* Answered by NOTICE_PAUSED. With `for_disk`, the open file is closed first. */
void recorder_pause(struct recorder *recorder, bool for_disk, uint64_t request);
/* Answered by NOTICE_RUNNING or NOTICE_WAITING. */
void recorder_resume(struct recorder *recorder, uint64_t request);
/* Rotates, or in ring mode takes a snapshot. Answered by NOTICE_FILE. */
void recorder_cut(struct recorder *recorder, enum file_reason reason, uint64_t request);
/* `reason` is FILE_REASON_STOP or FILE_REASON_SHUTDOWN. Answered by NOTICE_ENDED. */
void recorder_stop(struct recorder *recorder, enum file_reason reason);

/* Appends; the caller clears the vector. */
void recorder_descriptors(struct recorder *recorder, struct descriptor_infos *out);
/* False when no file is being written. The caller clears ret->binaries. */
bool recorder_open_file(struct recorder *recorder, struct file_info *ret);
/* The AUX PMU that it holds, such as "intel_pt", or NULL. A start that the PMU refuses ends
 * with ERROR_BUSY, and this tells whose session is in the way. */
const char *recorder_aux_pmu(struct recorder *recorder);
