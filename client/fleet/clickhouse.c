#include "client/fleet/clickhouse.h"

#include "common/base/log.h"
#include "common/base/text.h"
#include "common/base/units.h"

#include <ctype.h>
#include <math.h>

#define HTTP_OK 200
#define HTTP_UNAUTHORIZED 401
#define HTTP_FORBIDDEN 403
#define QUOTED_LENGTH_MAX 400
/* Beyond this, a long list of values could pass the server's default limits. */
#define LONG_STATEMENT (32 * KIB)

#define EXCEPTION "Exception: "
#define CREDENTIALS_HINT "fleet-credentials names a file that holds USER:PASSWORD."
#define INIT_HINT "Check the URL, or run 'tracectl fleet init' against each server."

static const struct failure {
	unsigned codes[6];
	const char *message, *hint;
} failures[] = {
	{{192, 193, 194, 516}, "It refuses the user name or the password", CREDENTIALS_HINT},
	{{164, 392, CLICKHOUSE_DENIED},
	 "The user lacks a right",
	 "A host needs INSERT on the database, a reader SELECT, and 'fleet init' all rights."},
	{{CLICKHOUSE_UNKNOWN_DATABASE}, "There is no such database", INIT_HINT},
	{{60}, "A table is missing", INIT_HINT},
	{{32, 198, 209, 210, 279, 519}, "A shard does not answer", NULL},
};

struct error *clickhouse_open(const struct fleet_address *address, struct clickhouse *ret)
{
	if (!address->url)
		return error_hint(error_new(ERROR_USAGE, "No fleet is named."),
				  "Give --fleet URL, or set TRACERD_FLEET.");

	struct error *error = fleet_url_parse(address->url, &ret->url);

	if (error) {
		error->kind = ERROR_USAGE;
		return error;
	}
	ret->post = http_post;
	return http_open(address, &ret->http);
}

void clickhouse_clear(struct clickhouse *server)
{
	http_close(MOVE(server->http));
	fleet_url_clear(&server->url);
	buffer_clear(&server->settings);
}

struct error *clickhouse_context(const struct clickhouse *server, struct error *error)
{
	return error_context(error, "%s/%s", server->url.server, server->url.database);
}

/* What the server said, on one line and without its decorations. The caller frees it. */
static char *quote_server(const char *text)
{
	static const char *const endings[] = {", e.what()", "Stack trace", "(version "};
	const char *start = strstr(text, EXCEPTION);
	size_t length;
	struct buffer quoted = {0};

	text = start ? start + strlen(EXCEPTION) : text;
	/* A log of each attempt follows. The first may be on an old connection, and name no server.
	 */
	if (text_after(text, "All connection tries failed"))
		while ((start = strstr(text, EXCEPTION)))
			text = start + strlen(EXCEPTION);
	length = strnlen(text, QUOTED_LENGTH_MAX);
	for (size_t i = 0; i < ARRAY_SIZE(endings); i++)
		length = MIN(length, (size_t)((strstr(text, endings[i]) ?: text + length) - text));
	while (length && strchr(" .,\r\n", text[length - 1]))
		length--;
	for (size_t i = 0; i < length; i++)
		if (!isspace((unsigned char)text[i]))
			buffer_add_char(&quoted, text[i]);
		else if (i && !isspace((unsigned char)text[i - 1]))
			buffer_add_char(&quoted, ' ');
	return buffer_take(&quoted);
}

static struct error *explain(struct clickhouse *server, struct http_reply *reply)
{
	const char *body = buffer_text(&reply->body), *code = strstr(body, "Code: ");
	AUTO_FREE char *quoted = quote_server(body);

	server->code = code ? (unsigned)strtoul(code + strlen("Code: "), NULL, 10) : 0;
	if (!server->code &&
	    (reply->status == HTTP_UNAUTHORIZED || reply->status == HTTP_FORBIDDEN))
		return error_hint(error_new(ERROR_FAILED, "%s (HTTP status %ld).",
					    failures->message, reply->status),
				  CREDENTIALS_HINT);
	if (!server->code)
		return error_hint(error_new(ERROR_FAILED,
					    "It does not answer as ClickHouse does (HTTP status "
					    "%ld%s%.100s).",
					    reply->status, *quoted ? ": " : "", quoted),
				  "The URL needs ClickHouse's HTTP port, such as 8123 or 8443.");
	for (const struct failure *each = failures; each < failures + ARRAY_SIZE(failures); each++)
		for (size_t i = 0; i < ARRAY_SIZE(each->codes); i++) {
			if (each->codes[i] != server->code)
				continue;

			struct error *error =
				error_new(ERROR_FAILED, "%s (%s).", each->message, quoted);

			return each->hint ? error_hint(error, "%s", each->hint) : error;
		}
	return error_new(ERROR_FAILED, "ClickHouse's error %u: %s.", server->code, quoted);
}

/* Without `ret`, any body is taken as an error that came after the status was sent. */
static struct error *post(struct clickhouse *server, struct http_request request,
			  struct buffer *ret)
{
	struct http_reply reply = {0};
	struct error *error = server->post(server->http, &request, &reply);

	server->code = 0;
	if (!error && (reply.status != HTTP_OK || (!ret && reply.body.size)))
		error = explain(server, &reply);
	if (ret && !error)
		*ret = reply.body;
	else
		buffer_clear(&reply.body);
	return error;
}

static void add_url(const struct clickhouse *server, struct buffer *out)
{
	buffer_printf(out, "%s/?database=%s", server->url.server, server->url.database);
	buffer_add(out, server->settings.data, server->settings.size);
}

static struct error *run(struct clickhouse *server, const char *statement, struct buffer *ret)
{
	AUTO_CLEAR(buffer_clear) struct buffer url = {0};
	size_t size = strlen(statement);

	log_debug("%s", statement);
	add_url(server, &url);
	if (size > LONG_STATEMENT)
		buffer_printf(&url,
			      "&max_query_size=%zu&max_ast_elements=%zu"
			      "&max_expanded_ast_elements=%zu",
			      4 * size, 4 * size, 40 * size);
	return post(server, (struct http_request){buffer_text(&url), statement, size, false}, ret);
}

struct error *clickhouse_create_database(struct clickhouse *server)
{
	AUTO_FREE char *url = xasprintf("%s/", server->url.server);
	AUTO_FREE char *text =
		xasprintf("CREATE DATABASE IF NOT EXISTS `%s`", server->url.database);

	return post(server, (struct http_request){url, text, strlen(text), false}, NULL);
}

struct error *clickhouse_execute(struct clickhouse *server, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	AUTO_FREE char *statement = xvasprintf(format, arguments);
	va_end(arguments);

	return run(server, statement, NULL);
}

struct error *clickhouse_insert(struct clickhouse *server, const char *into,
				const struct buffer *rows)
{
	AUTO_CLEAR(buffer_clear) struct buffer url = {0};
	AUTO_FREE char *statement = xasprintf("INSERT INTO %s FORMAT RowBinary", into);

	if (!rows->size)
		return NULL;
	add_url(server, &url);
	buffer_add_text(&url, "&insert_distributed_sync=1&query=");
	for (const char *at = statement; *at; at++)
		buffer_printf(&url, isalnum((unsigned char)*at) ? "%c" : "%%%02X", *at);
	return post(server, (struct http_request){buffer_text(&url), rows->data, rows->size, true},
		    NULL);
}

struct error *clickhouse_forbid_partial_answers(struct clickhouse *server)
{
	AUTO_CLEAR(select_clear) struct select select = {0};
	AUTO_CLEAR(result_clear) struct result result = {0};

	/* Only those that differ are set, since a read-only user may set none. */
	select_column(&select, "name");
	select_column(&select, "if(name = 'skip_unavailable_shards', '0', 'throw')");
	buffer_add_text(&select.from,
			"system.settings WHERE (name = 'skip_unavailable_shards' AND value != '0') "
			"OR (name LIKE '%overflow_mode%' AND value IN ('break', 'any'))");
	TRY(clickhouse_select(server, &select, &result));
	while (result_next(&result)) {
		const char *name = row_text(&result.row);

		buffer_printf(&server->settings, "&%s=%s", name, row_text(&result.row));
	}
	return result_end(&result);
}

void result_clear(struct result *result)
{
	buffer_clear(&result->bytes);
}

struct error *clickhouse_select(struct clickhouse *server, struct select *select,
				struct result *ret)
{
	AUTO_FREE char *statement = select_text(select);

	TRY(run(server, statement, &ret->bytes));
	ret->row = cursor_over(ret->bytes.data, ret->bytes.size);
	ret->left = row_length(&ret->row);
	return NULL;
}

bool result_next(struct result *result)
{
	if (!result->left || result->row.failed)
		return false;
	result->left--;
	return true;
}

void select_amount(struct select *select, const char *column)
{
	select_column(select, "sum(%s)", column);
	select_column(select, "sum(toFloat64(%s))", column);
}

unsigned __int128 result_amount(struct result *result)
{
	uint64_t low = cursor_u64(&result->row);
	double high = round((row_double(&result->row) - (double)low) / 0x1p64);

	if (high >= 0 && high <= UINT32_MAX)
		return (unsigned __int128)(uint64_t)high << 64 | low;
	cursor_fail(&result->row);
	return 0;
}

struct error *result_end(const struct result *result)
{
	if (result->row.failed || result->row.left)
		return error_new(ERROR_FAILED, "Its reply was cut short, or is not ClickHouse's.");
	return NULL;
}
