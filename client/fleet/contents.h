/* The meters and the labels that the files in a scope have. */
#pragma once

#include "client/fleet/scope.h"
#include "client/profile/profile.h"

struct contents_meter {
	const char *event, *name, *unit;
	enum meter_kind kind;
};

struct contents_label {
	const char *name, *title;
	bool of_files;	 /* in some file, all samples have the same value */
	bool of_samples; /* in some file, each has its own */
};

/* All zeros is empty. */
struct contents {
	VECTOR(struct contents_meter) meters; /* the most common first event's come first */
	VECTOR(struct contents_label) labels;
	struct result results[2]; /* that hold the texts */
};

struct error *contents_read(struct clickhouse *server, const struct scope *scope,
			    struct contents *ret, struct strings *warnings) MUST_USE;
void contents_clear(struct contents *contents);

/* By its name, which for a field may lack the prefix. An unknown one is an ERROR_USAGE. */
struct error *contents_find_label(const struct contents *contents, const char *name,
				  struct contents_label *ret) MUST_USE;
/* How a profile's column describes it. */
struct label_key contents_label_key(const struct contents_label *label);
