/* Has a child of its own look a function or a probe up, so that unwinding does not wait for it. */
#include "common/base/text.h"
#include "common/binaries/beneath.h"
#include "daemon/binaries/binary.h"
#include "daemon/binaries/inspector.h"
#include "daemon/binaries/site_query.h"
#include "daemon/binaries/target_files.h"

#include <fcntl.h>

#define DEBUG_ROOT "/usr/lib/debug"

/* The first descriptor is borrowed. */
static void question_clear(struct message *question)
{
	for (size_t i = 1; i < question->fd_count; i++)
		fd_close(&question->fds[i]);
	buffer_clear(&question->body);
}

/* Takes `path`. */
static void offer_debug_file(struct message *question, int32_t pid, char *path)
{
	AUTO_CLOSE int found = target_find(pid, path);
	int fd = beneath_reopen(found, O_RDONLY);

	if (fd >= 0)
		question->fds[question->fd_count++] = fd;
	free(path);
}

/* Where debuggers look. The child picks the one that belongs to the file. */
static void offer_debug_files(struct message *question, const struct function_query *query,
			      const struct file_identity *identity)
{
	struct build_id_text hex = build_id_format(&identity->id);
	const char *link = identity->debug_link, *path = query->path, *slash = strrchr(path, '/');

	if (identity->id.size) {
		AUTO_FREE char *by_id =
			xasprintf(DEBUG_ROOT "/.build-id/%.2s/%s.debug", hex.text, hex.text + 2);

		offer_debug_file(question, query->pid, xstrdup(by_id));
		if (query->pid)
			offer_debug_file(question, 0, MOVE(by_id));
	}
	if (!*link || strchr(link, '/') || !slash)
		return;

	int length = (int)(slash - path);

	offer_debug_file(question, query->pid, xasprintf("%.*s/%s", length, path, link));
	offer_debug_file(question, query->pid, xasprintf("%.*s/.debug/%s", length, path, link));
	offer_debug_file(question, query->pid, xasprintf(DEBUG_ROOT "%.*s/%s", length, path, link));
}

static struct error *parse_error(struct cursor answer, const struct function_reply *reply)
{
	AUTO_FREE char *message = text_printable(cursor_text(&answer));
	AUTO_FREE char *hint = text_printable(cursor_text(&answer));
	struct error *error = error_new(
		reply->error_kind == ERROR_UNSUPPORTED ? ERROR_UNSUPPORTED : ERROR_INVALID_OPTION,
		"%s", message);

	error->number = reply->error_number;
	return *hint ? error_hint(error, "%s", hint) : error;
}

/* Where to ask, what about, and the answer: a reply, and the items that follow it. */
struct lookup {
	const struct function_query *query;
	struct message question;
	struct buffer answer;
	struct function_reply reply;
	struct cursor items;
};

static void lookup_clear(struct lookup *lookup)
{
	question_clear(&lookup->question);
	buffer_clear(&lookup->answer);
}

static struct error *ask(struct lookup *lookup)
{
	AUTO(inspector_free) struct inspector *inspector = inspector_new();
	const struct function_query *query = lookup->query;
	struct message *question = &lookup->question;
	struct file_identity identity;

	question->fds[question->fd_count++] = query->fd;
	TRY(inspector_identify(inspector, query->fd, false, &identity));
	/* A file that has symbols may still keep its lines apart. */
	if (!identity.symbols_digest || question->inspection == INSPECT_SITES)
		offer_debug_files(question, query, &identity);
	buffer_add(&question->body, query->name, strlen(query->name) + 1);
	TRY(inspector_ask(inspector, question, &lookup->answer));
	lookup->items = cursor_over(lookup->answer.data, lookup->answer.size);
	cursor_copy(&lookup->items, &lookup->reply, sizeof(lookup->reply));
	if (lookup->items.failed)
		return inspector_nonsense();
	return lookup->reply.failed ? parse_error(lookup->items, &lookup->reply) : NULL;
}

static struct error *ask_in_turn(struct catalog *catalog, struct lookup *lookup)
{
	AUTO_FREE char *path = text_printable(lookup->query->path);

	while (sem_wait(&catalog->lookups) < 0)
		continue;

	struct error *error = ask(lookup);

	sem_post(&catalog->lookups);
	return error_context(error, "%s", path);
}

struct error *catalog_find_function(struct catalog *catalog, const struct function_query *query,
				    struct elf_function *ret)
{
	AUTO_CLEAR(lookup_clear)
	struct lookup lookup = {.query = query, .question.inspection = INSPECT_FUNCTION};
	struct function_exit exit;

	*ret = (struct elf_function){0};
	buffer_add_char(&lookup.question.body, query->with_exits);
	buffer_add_u64(&lookup.question.body, query->inner_offset);
	TRY(ask_in_turn(catalog, &lookup));
	*ret = (struct elf_function){
		.offset = lookup.reply.offset,
		.size = lookup.reply.size,
		.cold_offset = lookup.reply.cold_offset,
		.cold_size = lookup.reply.cold_size,
	};
	while (lookup.items.left >= sizeof(exit)) {
		cursor_copy(&lookup.items, &exit, sizeof(exit));
		if (exit.target_register < 0 || exit.target_register >= 64)
			exit.target_register = -1;
		VECTOR_PUSH(&ret->exits, exit);
	}
	return NULL;
}

struct error *catalog_find_sites(struct catalog *catalog, const struct function_query *query,
				 bool usdt, struct probe_sites *out)
{
	AUTO_CLEAR(lookup_clear)
	struct lookup lookup = {.query = query, .question.inspection = INSPECT_SITES};
	struct probe_site site;

	buffer_add_char(&lookup.question.body, usdt);
	TRY(ask_in_turn(catalog, &lookup));
	do {
		cursor_copy(&lookup.items, &site, sizeof(site));
		if (lookup.items.failed || !probe_site_is_sound(&site) ||
		    out->count == PROBE_SITES_MAX)
			return inspector_nonsense();
		VECTOR_PUSH(out, site);
	} while (lookup.items.left);
	return NULL;
}
