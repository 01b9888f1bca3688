#include "daemon/session/metrics_file.h"

#include "common/base/file.h"
#include "common/base/log.h"
#include "daemon/session/metrics.h"
#include "daemon/session/session.h"

#include <sys/stat.h>
#include <unistd.h>

#define CHANGE_DELAY (250 * NS_PER_MS) /* changes that come together are written once */
#define REFRESH_INTERVAL (10 * NS_PER_S)

struct metrics_file {
	struct observer observer; /* first, so that it leads back here */
	struct service *service;
	struct event *changed, *refresh;
	bool stale, failing;
	char *path, *text; /* the job's; NULL while there is none */
};

/* The collector runs as another user, and must never see half a file. A crash may lose it. */
static struct error *write_file(void *context)
{
	const struct metrics_file *file = context;
	AUTO_FREE char *draft = xasprintf("%s.new", file->path);

	unlink(draft);

	AUTO_CLOSE int fd = open(draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);

	if (fd >= 0 && file_write_all(fd, file->text, strlen(file->text)) &&
	    fchmod(fd, 0644) == 0 && rename(draft, file->path) == 0)
		return NULL;

	struct error *error = error_errno("Can't write the metrics-file %s", file->path);

	unlink(draft);
	return error;
}

static void on_written(void *context, struct error *error)
{
	struct metrics_file *file = context;
	bool was_failing = file->failing;

	free(MOVE(file->path));
	free(MOVE(file->text));
	file->failing = error != NULL;
	log_and_free(was_failing ? LOG_DEBUG : LOG_WARNING, NULL, error);
	if (file->stale)
		metrics_file_update(file);
	if (sessions_active(file->service))
		timer_set(file->refresh, REFRESH_INTERVAL);
}

static void on_due(int fd, short what, void *context)
{
	struct metrics_file *file = context;
	const char *path = file->service->config->daemon.metrics_file;

	(void)fd, (void)what;
	file->stale = file->text != NULL;
	if (!path || file->stale)
		return;
	evtimer_del(file->refresh);
	file->path = xstrdup(path);
	file->text = metrics_text(file->service);
	worker_submit(file->service->jobs, write_file, on_written, file);
}

void metrics_file_update(struct metrics_file *file)
{
	if (file->service->stopping)
		on_due(-1, 0, file);
	else if (file->service->config->daemon.metrics_file)
		timer_set_once(file->changed, CHANGE_DELAY);
}

static void hear(struct observer *observer, const struct news *news)
{
	(void)news;
	metrics_file_update((struct metrics_file *)observer);
}

struct metrics_file *metrics_file_new(struct service *service)
{
	struct metrics_file *file = NEW(struct metrics_file);

	file->service = service;
	file->changed = evtimer_new(service->base, on_due, file);
	file->refresh = evtimer_new(service->base, on_due, file);
	file->observer.hear = hear;
	service_observe(service, &file->observer);
	metrics_file_update(file);
	return file;
}

void metrics_file_destroy(struct metrics_file *file)
{
	if (!file)
		return;
	service_forget(file->service, &file->observer);
	event_free(file->changed);
	event_free(file->refresh);
	free(file);
}
