/*
 * The fleet's tables. Each attempt to send a file is a *push*, with a random number of its own.
 * Its rows count only once its row in `pushes` is there, which is sent last, and only while it is
 * the file's latest. So nothing is ever changed in place, and no query has to merge duplicates.
 */
#pragma once

#include "client/fleet/clickhouse.h"
#include "common/base/units.h"

#define SCHEMA_VERSION 1
#define BUCKET_LENGTH (60 * NS_PER_S)
/* The end of the last whole bucket that DateTime can hold. */
#define TIME_MAX (UINT32_MAX * NS_PER_S / BUCKET_LENGTH * BUCKET_LENGTH)
#define DAY_LENGTH (86400 * NS_PER_S)

/* In the order in which a push fills them. */
enum fleet_table { TABLE_LOCATIONS, TABLE_STACKS, TABLE_SAMPLES, TABLE_PUSHES, TABLE_COUNT };

/*
 * Of one file's pushes, the one that counts. A copy that was cut short never replaces the whole,
 * nor does a whole snapshot replace one that was trimmed of what the snapshot before it holds.
 */
#define LATEST_PUSH "argMax(push, (bytes, trimmed, pushed_ns))"
#define SAME_FILE "GROUP BY host, file"

struct table_definition {
	const char *name;
	const char *engine, *order;
	const char *const (*columns)[2]; /* name and type, up to one without a name */
};

const struct table_definition *table_definition(enum fleet_table table);
/* The rows have each of the table's columns, in order. */
struct error *table_insert(struct clickhouse *server, enum fleet_table table,
			   const struct buffer *rows) MUST_USE;

/* Where a row of samples keeps a label. */
enum label_place { LABEL_IN_COLUMN, LABEL_IN_THREADS, LABEL_IN_LIST };

/* The names of those that have a column, and of those in `threads`, in order and up to a NULL. */
extern const char *const column_labels[], *const thread_labels[];
enum label_place label_place(const char *name);

/* What 'fleet init' has noted. All zeros is empty. */
struct schema_info {
	uint32_t version;  /* 0 until it has finished once */
	uint64_t keep_for; /* 0: for ever */
	char *cluster;	   /* NULL for one server */
};

void schema_info_clear(struct schema_info *info);
/* A version that is newer than this client's is an error. */
struct error *schema_info_read(struct clickhouse *server, struct schema_info *ret) MUST_USE;
/* Any version but this client's is an error. */
struct error *schema_check_for_reading(struct clickhouse *server, struct schema_info *ret) MUST_USE;
/* The same, for a user who may have no right but to insert. */
struct error *schema_check_for_pushing(struct clickhouse *server) MUST_USE;

/* Files that ended before this wall-clock time have expired, whether or not their rows are gone. */
uint64_t schema_horizon(const struct schema_info *info);
/* The day in UTC of that time, as an SQL literal. */
struct short_text day_literal(uint64_t wall);
