/*
 * All that has been found out about the code in some recordings. It can serve one recording after
 * another, so that each binary is read once however many queries there are.
 */
#pragma once

#include "client/recording/options.h"
#include "client/sources/bundles.h"
#include "client/stacks/chain.h"
#include "client/stacks/locator.h"

struct code_tables {
	struct symbols *symbols;
	struct module_set *modules;
	struct chain_finder *chains;
	struct locator *locator;
	struct bundles bundles; /* the symbols open their files for as long as they last */

	const struct reading_options *options;
	size_t module_count; /* at the last refresh */
	size_t most_added;   /* modules, by any one query */
	bool used;	     /* a file has been read since they were new, or last refreshed */
};

/* It borrows the options. */
struct code_tables *code_tables_new(const struct reading_options *options);
/*
 * Between two queries that read the same files, or a running session's: JIT code is learnt anew,
 * since its files grow and its history must be told only once. So is all other code, once
 * most of it belongs to programs that have come and gone. No earlier profile may be left.
 */
void code_tables_refresh(struct code_tables *code);
/* Forgets all, so that files which were missing are looked for again. No profile may be left. */
void code_tables_reset(struct code_tables *code);
/* After every recording and profile that uses them. */
void code_tables_free(struct code_tables *code);
DEFINE_CLEANUP(struct code_tables, code_tables_free)
