/*
 * The thread that records one run of a session, with its events, triggers and sink, as the main
 * thread sees it. No call here blocks. Results come back as notices: first NOTICE_RUNNING,
 * NOTICE_WAITING or NOTICE_PAUSED, or else NOTICE_ENDED with the reason it could not start.
 *
 * NOTICE_ENDED gives one of these reasons: request, shutdown, target-exited, duration,
 * max-samples, trigger-count, error. A request that it overtakes gets no notice of its own.
 */
#pragma once

#include "daemon/collector/collector_config.h"

struct collector;

struct error *collector_start(const struct collector_config *config, struct collector **ret)
	MUST_USE;
/* Only after NOTICE_ENDED. */
void collector_free(struct collector *collector);

/* Answered by NOTICE_PAUSED. With `for_disk`, the open file is closed first. */
void collector_pause(struct collector *collector, bool for_disk, uint64_t request);
/* Answered by NOTICE_RUNNING or NOTICE_WAITING. */
void collector_resume(struct collector *collector, uint64_t request);
/* Rotates, or in ring mode takes a snapshot. Answered by NOTICE_FILE. */
void collector_switch_output(struct collector *collector, enum file_reason reason,
			     uint64_t request);
/* `reason` is FILE_REASON_STOP or FILE_REASON_SHUTDOWN. Answered by NOTICE_ENDED. */
void collector_stop(struct collector *collector, enum file_reason reason);

/* Appends; the caller clears the vector. */
void collector_descriptors(struct collector *collector, struct descriptor_infos *out);
/* False when no file is being written. The caller clears ret->binaries. */
bool collector_open_file(struct collector *collector, struct file_info *ret);
/* The AUX PMU that it holds, such as "intel_pt", or NULL. A start that the PMU refuses ends
 * with ERROR_BUSY, and this tells whose session is in the way. */
const char *collector_aux_pmu(struct collector *collector);
