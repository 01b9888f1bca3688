#include "daemon/binaries/debug_files.h"

#define DEBUG_ROOT "/usr/lib/debug"

/* Takes `path`. */
static void offer(struct reader_pool *readers, struct message *question, int32_t pid, char *path)
{
	AUTO_CLEAR(target_file_clear)
	struct target_file file = TARGET_FILE(readers, subject_of_path(pid, path), NULL);

	error_free(target_file_find_path(&file, pid, path));
	if (file.fd >= 0 && S_ISREG(file.status.st_mode))
		question->fds[question->fd_count++] = MOVE_FD(file.fd);
	free(path);
}

void debug_files_offer(struct reader_pool *readers, struct message *question, int32_t pid,
		       const char *path, const struct file_identity *identity)
{
	struct build_id_text hex = build_id_format(&identity->id);
	const char *link = identity->debug_link, *slash = strrchr(path, '/');

	if (identity->id.size) {
		AUTO_FREE char *by_id =
			xasprintf(DEBUG_ROOT "/.build-id/%.2s/%s.debug", hex.text, hex.text + 2);

		offer(readers, question, pid, xstrdup(by_id));
		if (pid)
			offer(readers, question, 0, MOVE(by_id));
	}
	if (!*link || strchr(link, '/') || !slash)
		return;

	int length = (int)(slash - path);

	offer(readers, question, pid, xasprintf("%.*s/%s", length, path, link));
	offer(readers, question, pid, xasprintf("%.*s/.debug/%s", length, path, link));
	offer(readers, question, pid, xasprintf(DEBUG_ROOT "%.*s/%s", length, path, link));
}

void debug_files_withdraw(struct message *question)
{
	while (question->fd_count > 1)
		fd_close(&question->fds[--question->fd_count]);
}
