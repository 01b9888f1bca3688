/*
 * The KSYMBOL and TEXT_POKE records that are still in force. The stored kallsyms and kernel text
 * date from the start of a recording, so each file repeats these. So it does with the records that
 * give each CPU's CoreSight trace its id, which the kernel sends only once.
 */
#pragma once

#include "common/base/flat_map.h"
#include "common/perfdata/writer.h"

/* All zeros is empty. */
struct kernel_changes {
	struct flat_map symbols, pokes; /* copies of records, by address; a poke by its size too */
	struct flat_map trace_ids;	/* likewise, by CPU */
};

void kernel_changes_clear(struct kernel_changes *changes);

/* Ignores other records. */
void kernel_changes_apply(struct kernel_changes *changes, const struct perf_event_header *record);
void kernel_changes_replay(const struct kernel_changes *changes, struct perfdata_writer *writer);
