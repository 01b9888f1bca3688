/* Has an inspector look a function or a probe up. */
#include "common/base/text.h"
#include "daemon/binaries/catalog.h"
#include "daemon/binaries/catalog_private.h"
#include "daemon/binaries/debug_files.h"
#include "daemon/binaries/inspector.h"
#include "daemon/binaries/site_query.h"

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
	debug_files_withdraw(&lookup->question);
	buffer_clear(&lookup->question.body);
	buffer_clear(&lookup->answer);
}

static struct error *ask(struct catalog *catalog, struct lookup *lookup)
{
	const struct function_query *query = lookup->query;
	const struct target_file file = target_file_borrow(catalog->readers, query->fd);
	struct message *question = &lookup->question;
	struct file_identity identity;

	question->fds[question->fd_count++] = query->fd;
	question->subject = file.subject;
	TRY(inspector_identify(&file, IDENTIFY_SYMBOLS, &identity));
	/* A file that has symbols may still keep its lines apart. */
	if (!identity.fingerprint.symbols || question->inspection == INSPECT_SITES)
		debug_files_offer(catalog->readers, question, query->pid, query->path, &identity);
	buffer_add(&question->body, query->name, strlen(query->name) + 1);
	TRY(target_file_ask(&file, question, &lookup->answer));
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

	struct error *error = ask(catalog, lookup);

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
