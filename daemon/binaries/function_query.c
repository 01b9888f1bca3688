/* Has a child of its own look a function up, so that unwinding does not wait for it. */
#include "common/base/text.h"
#include "common/binaries/beneath.h"
#include "daemon/binaries/binary.h"
#include "daemon/binaries/inspector.h"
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

static struct error *parse_answer(struct cursor answer, struct elf_function *ret)
{
	struct function_reply reply;
	struct function_exit exit;

	cursor_copy(&answer, &reply, sizeof(reply));
	if (answer.failed)
		return inspector_nonsense();
	if (reply.failed)
		return parse_error(answer, &reply);
	*ret = (struct elf_function){
		.offset = reply.offset,
		.size = reply.size,
		.cold_offset = reply.cold_offset,
		.cold_size = reply.cold_size,
	};
	while (answer.left >= sizeof(exit)) {
		cursor_copy(&answer, &exit, sizeof(exit));
		if (exit.target_register < 0 || exit.target_register >= 64)
			exit.target_register = -1;
		VECTOR_PUSH(&ret->exits, exit);
	}
	return NULL;
}

static struct error *ask(const struct function_query *query, struct elf_function *ret)
{
	AUTO(inspector_free) struct inspector *inspector = inspector_new();
	AUTO_CLEAR(question_clear)
	struct message question = {
		.inspection = INSPECT_FUNCTION, .fds = {query->fd}, .fd_count = 1};
	AUTO_CLEAR(buffer_clear) struct buffer answer = {0};
	struct file_identity identity;

	TRY(inspector_identify(inspector, query->fd, false, &identity));
	if (!identity.symbols_digest)
		offer_debug_files(&question, query, &identity);
	buffer_add_char(&question.body, query->with_exits);
	buffer_add_u64(&question.body, query->inner_offset);
	buffer_add(&question.body, query->name, strlen(query->name) + 1);
	TRY(inspector_ask(inspector, &question, &answer));
	return parse_answer(cursor_over(answer.data, answer.size), ret);
}

struct error *catalog_find_function(struct catalog *catalog, const struct function_query *query,
				    struct elf_function *ret)
{
	AUTO_FREE char *path = text_printable(query->path);

	*ret = (struct elf_function){0};
	while (sem_wait(&catalog->lookups) < 0)
		continue;

	struct error *error = ask(query, ret);

	sem_post(&catalog->lookups);
	return error_context(error, "%s", path);
}
