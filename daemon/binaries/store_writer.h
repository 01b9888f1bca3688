/*
 * Decides what is in the store. It counts pins, stores what is pinned on a thread of its own,
 * and removes what nobody needs. Most of its calls are declared in catalog.h.
 */
#pragma once

#include "common/binaries/store.h"

struct store_writer;

struct error *store_writer_new(struct store *store, bool shared, struct store_writer **ret) MUST_USE;
void store_writer_free(struct store_writer *store_writer);

/* Around any change to an entry that is pinned. The first gives what the second takes. */
uint64_t store_writer_begin_change(struct store_writer *store_writer, const struct build_id *id);
void store_writer_end_change(struct store_writer *store_writer, const struct build_id *id, uint64_t size_before);
