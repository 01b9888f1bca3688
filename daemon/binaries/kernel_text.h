/*
 * Code that the kernel loads after its text has been stored, as TEXT_POKE records with no old
 * bytes. The kernel reports its own trampolines that way. Code that can't be read is left out.
 */
#pragma once

#include "common/perfdata/compose.h"

/* Appends them if the record is the KSYMBOL of a new BPF program. */
void kernel_text_compose_program(struct buffer *out, const struct perf_event_header *record,
				 const struct record_origin *origin);
/* The same for a module's mapping. This reads all of kallsyms. */
void kernel_text_compose_module(struct buffer *out, const struct mmap_record *mapping,
				const struct record_origin *origin);
