/*
 * Decides what is in the store. It counts pins, stores what is pinned on a thread of its own,
 * and removes what nobody needs. Most of its calls are declared in catalog.h.
 */
#pragma once

#include "common/binaries/store.h"

struct keeper;

struct error *keeper_new(struct store *store, bool shared, struct keeper **ret) MUST_USE;
void keeper_free(struct keeper *keeper);

/* Around any change to an entry that is pinned. The first gives what the second takes. */
uint64_t keeper_begin_change(struct keeper *keeper, const struct build_id *id);
void keeper_end_change(struct keeper *keeper, const struct build_id *id, uint64_t size_before);
