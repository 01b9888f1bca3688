/*
 * Decides what is in the store. It counts pins, stores what is pinned in the background, and
 * removes what nobody needs. One thread does that work, and others join it while a file is slow, so
 * that no binary waits for another. catalog.h describes the calls.
 */
#pragma once

#include "daemon/binaries/store_budget.h"

struct binary;
struct store_writer;

/* Files are closed without a slow copy after a while, unless the writer is `patient`. */
struct store_writer *store_writer_new(struct store_budget *budget, bool patient);
/* Gives up what has not been stored yet. */
void store_writer_free(struct store_writer *writer);

/* `source` is an identified binary with that id, or NULL. */
void store_writer_pin(struct store_writer *writer, const struct build_id *id,
		      struct binary *source);
void store_writer_unpin(struct store_writer *writer, const struct build_id *id);
struct error *store_writer_flush(struct store_writer *writer, const struct build_id *ids,
				 size_t count) MUST_USE;
struct error *store_writer_sweep(struct store_writer *writer, const struct build_id *needed,
				 size_t count) MUST_USE;
/* Once this returns, an entry that is pinned is not in the middle of being removed. */
void store_writer_await_removal(struct store_writer *writer);
