/*
 * Trace bytes that the sink writes straight from the kernel's buffer, which saves a copy. The
 * collector can't wait for a slow disk, so it may recall a loan at any moment: it makes the copy
 * after all, and lets the kernel reuse the room. A write that was under way must then be repeated.
 */
#pragma once

#include "common/base/cursor.h"

struct trace_loan;

/* The collector and the sink each drop it once. */
struct trace_loan *trace_loan_new(const void *data, size_t size);
void trace_loan_drop(struct trace_loan *loan);

/* The collector's side. A recall does nothing once the sink has dropped the loan. */
bool trace_loan_is_returned(const struct trace_loan *loan);
void trace_loan_recall(struct trace_loan *loan);
/*
 * If the sink may still be reading the mapping that a recalled loan came from, puts empty memory
 * in its place, for the loan to unmap. Returns whether it did.
 */
bool trace_loan_keep_mapping(struct trace_loan *loan, void *mapping, size_t size);

/* The sink's side. The bytes hold still until it unlocks them, which it does before any write. */
struct cursor trace_loan_lock(struct trace_loan *loan);
void trace_loan_unlock(struct trace_loan *loan);
/* The true bytes, if those that it locked may have been overwritten since; else NULL. */
const void *trace_loan_correction(struct trace_loan *loan);
