/*
 * Stops and starts the traces of an event set, for any PMU: after a full buffer, and for a trigger.
 *
 * A full buffer stops the hardware, but Linux may leave the event active, where ENABLE does
 * nothing. So such a buffer is halted with DISABLE, read to its end, and only then enabled.
 */
#pragma once

#include "daemon/events/event_set.h"

/* Takes in a PERF_RECORD_AUX from the buffer's ring. */
void aux_control_note_record(struct event_set *set, struct event_buffer *buffer,
			     const struct perf_event_header *record);
/* The same for a context switch, from the descriptor with this id. */
void aux_control_note_switch(struct event_buffer *buffer, uint64_t id);
/* Switches off the traces that have stopped. If there are any, the rings must be read again. */
bool aux_control_halt_stopped(struct event_set *set);
/* Call it when the buffer's bytes have been taken and released. */
void aux_control_resume(const struct event_set *set, struct event_buffer *buffer);

/* Switches off the trace of one thread, and then the rest of its CPU's. Either may be -1. */
void aux_control_freeze(const struct event_set *set, int32_t cpu, int32_t tid);
