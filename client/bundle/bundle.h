/* Packs recordings with every file that this machine uses to read them; see bundle_format.h. */
#pragma once

#include "client/bundle/tar_writer.h"
#include "client/profile/selection.h"

/* All zeros is empty. */
struct bundle_result {
	size_t files, binaries;
	struct strings sources;		/* the paths of the source files in it */
	struct strings private_sources; /* those left out, because not everybody may read them */
	struct strings warnings;
	struct tar_totals totals;
};

void bundle_result_clear(struct bundle_result *result);

/* The tables must not have been used yet. */
struct error *bundle_write(const struct selection_options *options, struct code_tables *code,
			   bool with_sources, FILE *out, struct bundle_result *ret) MUST_USE;
