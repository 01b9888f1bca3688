#include "daemon/session/deletions.h"

#include "common/base/text.h"
#include "daemon/session/metrics_file.h"
#include "daemon/session/pruner.h"

#include <sys/inotify.h>
#include <unistd.h>

struct deletions {
	struct service *service;
	int fd;
	struct event *ready;
};

static void unlist_closed_file(struct session *session, const char *name, uint64_t sequence)
{
	size_t past = archive_index_after(&session->archive, sequence);

	if (!past || !text_equal(session->archive.files.items[past - 1]->name, name))
		return;
	pruner_forget_file(session, past - 1);
	metrics_file_update(session->service->metrics_file);
}

/* Otherwise samples would go on into a file with no name. Closing it reports the loss. */
static void close_open_file(struct session *session, const char *name)
{
	struct file_info open;

	if (!session->collector || !collector_open_file(session->collector, &open))
		return;
	if (text_equal(open.name, name))
		collector_switch_output(session->collector, FILE_REASON_DISK, 0);
	file_info_clear(&open);
}

static void take_event(const struct service *service, const struct inotify_event *event)
{
	uint64_t sequence;
	bool is_open;

	if (!event->len || !file_name_parse(event->name, &sequence, &is_open))
		return;
	SESSIONS_EACH(session, service) {
		if (session->directory_watch != event->wd)
			continue;
		if (!is_open)
			unlist_closed_file(session, event->name, sequence);
		else if (event->mask & IN_DELETE)
			close_open_file(session, event->name);
	}
}

static void on_ready(int fd, short what, void *context)
{
	const struct deletions *deletions = context;
	_Alignas(struct inotify_event) char bytes[16 * KIB];
	ssize_t size = read(fd, bytes, sizeof(bytes));

	(void)what;
	for (ssize_t at = 0; at < size;) {
		const struct inotify_event *event = (const void *)(bytes + at);

		take_event(deletions->service, event);
		at += (ssize_t)(sizeof(*event) + event->len);
	}
}

void deletions_watch(struct session *session, int dir_fd)
{
	const struct deletions *deletions = session->service->deletions;
	/* By way of the descriptor, so that nothing is looked up on the disk. */
	AUTO_FREE char *path = xasprintf("/proc/self/fd/%d", dir_fd);

	if (deletions)
		session->directory_watch =
			inotify_add_watch(deletions->fd, path, IN_DELETE | IN_MOVED_FROM);
}

struct deletions *deletions_new(struct service *service)
{
	int fd = service->setup.private ? -1 : inotify_init1(IN_NONBLOCK | IN_CLOEXEC);

	if (fd < 0)
		return NULL;

	struct deletions *deletions = NEW(struct deletions);

	deletions->service = service;
	deletions->fd = fd;
	deletions->ready = event_new(service->base, fd, EV_READ | EV_PERSIST, on_ready, deletions);
	event_add(deletions->ready, NULL);
	return deletions;
}

void deletions_destroy(struct deletions *deletions)
{
	if (!deletions)
		return;
	event_free(deletions->ready);
	close(deletions->fd);
	free(deletions);
}
