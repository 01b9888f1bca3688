/* One database of a ClickHouse server, through its HTTP interface. */
#pragma once

#include "client/fleet/http.h"
#include "client/fleet/row_binary.h"
#include "client/fleet/sql.h"
#include "common/protocol/fleet_url.h"

/* Those of the server's error codes that callers look for. */
enum { CLICKHOUSE_NO_SUCH_COLUMN = 16, CLICKHOUSE_UNKNOWN_DATABASE = 81, CLICKHOUSE_DENIED = 497 };

/* All zeros is closed. */
struct clickhouse {
	struct fleet_url url;
	struct http *http;
	__typeof__(http_post) *post;
	struct buffer settings; /* "&NAME=VALUE" for each that all requests carry */
	unsigned code;		/* the server's, if the last request failed; else 0 */
};

/* It does not connect yet. Clear it also on failure. */
struct error *clickhouse_open(const struct fleet_address *address, struct clickhouse *ret) MUST_USE;
void clickhouse_clear(struct clickhouse *server);

/* Puts the store's URL before an error's message. NULL stays NULL. */
struct error *clickhouse_context(const struct clickhouse *server, struct error *error) MUST_USE;

struct error *clickhouse_create_database(struct clickhouse *server) MUST_USE;
/* A statement that gives no rows. */
struct error *clickhouse_execute(struct clickhouse *server, const char *format, ...) PRINTF_LIKE(2)
	MUST_USE;
/* `into` is "TABLE (COLUMN, ...)". It returns when the rows are stored on their shard. */
struct error *clickhouse_insert(struct clickhouse *server, const char *into,
				const struct buffer *rows) MUST_USE;
/* Overrides any of the user's settings that would let a query give part of its answer. */
struct error *clickhouse_forbid_partial_answers(struct clickhouse *server) MUST_USE;

/* The rows that a query gave. All zeros is empty. */
struct result {
	struct buffer bytes;
	struct cursor row; /* to read the values from; texts last as long as the result */
	size_t left;
};

void result_clear(struct result *result);
struct error *clickhouse_select(struct clickhouse *server, struct select *select,
				struct result *ret) MUST_USE;
/* Whether there is another row. */
bool result_next(struct result *result);
/* Two columns: a sum of UInt64, which wraps, and the same as a Float64, which tells how often. */
void select_amount(struct select *select, const char *column);
unsigned __int128 result_amount(struct result *result);
/* After the last row: whether the reply held just what was read. */
struct error *result_end(const struct result *result) MUST_USE;
