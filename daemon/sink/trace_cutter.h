/*
 * Deals a stream of hardware trace out to files. Each buffer's bytes are written up to its last
 * sync point, and the tail from there on is held back. So no chunk ends in mid-packet, and a file
 * can end at any moment: the sync point closes it, and the whole tail goes to the next one.
 *
 * A PMU whose bytes come in fragments needs no tail, since any fragment can start a file.
 *
 * Trace is written only up to the time that the records have reached, since it can't be decoded
 * without them. A NULL file writer means that there is no file, and that the trace is lost.
 */
#pragma once

#include "daemon/sink/trace_context.h"

struct trace_cutter;

struct trace_cutter *trace_cutter_new(const struct sink_plan *plan);
void trace_cutter_free(struct trace_cutter *cutter);

struct trace_context *trace_cutter_context(struct trace_cutter *cutter);

/* Takes in a PERF_RECORD_AUX, which comes only from a PMU whose bytes come in fragments. */
void trace_cutter_add_fragment(struct trace_cutter *cutter, const struct perf_event_header *record);
/* `data` stands for the chunk's own pieces. Records are complete up to `now`. */
void trace_cutter_add(struct trace_cutter *cutter, struct file_writer *file_writer,
		      const struct aux_chunk *chunk, struct cursor data, uint64_t now);
/* The same for a chunk with a loan. */
void trace_cutter_add_lent(struct trace_cutter *cutter, struct file_writer *file_writer,
			   const struct aux_chunk *chunk, uint64_t now);
/* Writes what was waiting for the records to get this far. */
void trace_cutter_advance(struct trace_cutter *cutter, struct file_writer *file_writer,
			  uint64_t now);

/* Ends a file that another one follows. */
void trace_cutter_cut(struct trace_cutter *cutter, struct file_writer *file_writer, uint64_t now);
/* Ends the last file, with every tail. */
void trace_cutter_drain(struct trace_cutter *cutter, struct file_writer *file_writer, uint64_t now);
