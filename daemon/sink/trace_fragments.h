/*
 * The kernel's AUX records, for a PMU whose bytes come in fragments. Readers need them to find the
 * fragments, so each is held back until its bytes are written, and goes into the same file.
 */
#pragma once

#include "daemon/sink/file_writer.h"

/* All zeros is empty. */
struct trace_fragments {
	struct flat_map waiting; /* by CPU or by thread */
	uint64_t format;	 /* the flags of the last record that say how bytes are laid out */
};

void trace_fragments_clear(struct trace_fragments *fragments);
/* Takes in a PERF_RECORD_AUX. In ring mode only its format is kept. */
void trace_fragments_add(struct trace_fragments *fragments, const struct sink_plan *plan,
			 const struct perf_event_header *record);

/*
 * Writes the bytes with their records, and makes one up for any bytes that have none. Returns
 * whether the last record tells of a loss. A NULL file writer drops them all.
 */
bool trace_fragments_write(struct trace_fragments *fragments, const struct sink_plan *plan,
			   struct file_writer *file_writer, const struct writer_aux *aux,
			   uint64_t now);
/* For a buffer that is gone. */
void trace_fragments_forget(struct trace_fragments *fragments, const struct sink_plan *plan,
			    const struct writer_aux *place);
