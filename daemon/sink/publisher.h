/*
 * Closes files in order, on a thread of its own, so that waiting for the disk or for the store
 * never holds up the stream. Where the kernel is traced, it first stores the kernel's text.
 */
#pragma once

#include "daemon/sink/segment.h"

struct publisher;

struct error *publisher_start(const struct sink_plan *plan, struct publisher **ret) MUST_USE;
/* Returns once every file has been closed and announced. */
void publisher_stop(struct publisher *publisher);

/* Takes the segment. Waits only when the disk is many files behind. */
void publisher_add(struct publisher *publisher, struct segment *segment);
/* Takes the error. Tells of a disk fault outside any file; `request` may be 0. */
void publisher_report_fault(const struct publisher *publisher, struct error *fault,
			    uint64_t request);

/* Lists the kernel's text in a file that lacks it, if it has been stored by now. */
void publisher_note_kernel_text(struct publisher *publisher, struct perfdata_writer *writer);
/* Samples that faults have cost since the last call, for the next file to tell of. */
uint64_t publisher_take_lost(struct publisher *publisher);
