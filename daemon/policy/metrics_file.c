#include "daemon/policy/metrics_file.h"

#include "common/base/file.h"
#include "common/base/log.h"
#include "daemon/policy/metrics.h"

#include <sys/stat.h>
#include <unistd.h>

#define CHANGE_DELAY (250 * NS_PER_MS) /* changes that come together are written once */
#define REFRESH_INTERVAL (10 * NS_PER_S)

struct metrics_file {
	struct policy policy;
	struct event *changed, *refresh;
	bool stale, failing;
	char *path, *text; /* the job's; NULL while there is none */
};

/* The exporter runs as another user, and must never see half a file. A crash may lose it. */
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

static void update(struct metrics_file *file);

static void on_written(void *context, struct error *error)
{
	struct metrics_file *file = context;
	bool was_failing = file->failing;

	free(MOVE(file->path));
	free(MOVE(file->text));
	file->failing = error != NULL;
	log_and_free(was_failing ? LOG_DEBUG : LOG_WARNING, NULL, error);
	if (file->stale)
		update(file);
	if (sessions_active(file->policy.sessions))
		timer_set(file->refresh, REFRESH_INTERVAL);
}

static void on_due(int fd, short what, void *context)
{
	struct metrics_file *file = context;
	const char *path = file->policy.sessions->config->daemon.metrics_file;

	(void)fd, (void)what;
	file->stale = file->text != NULL;
	if (!path || file->stale)
		return;
	evtimer_del(file->refresh);
	file->path = xstrdup(path);
	file->text = metrics_text(file->policy.sessions, file->policy.all);
	worker_submit(file->policy.sessions->jobs, write_file, on_written, file);
}

static void update(struct metrics_file *file)
{
	if (file->policy.sessions->stopping)
		on_due(-1, 0, file);
	else if (file->policy.sessions->config->daemon.metrics_file)
		timer_set_once(file->changed, CHANGE_DELAY);
}

static void hear(struct policy *policy, const struct session_event *event)
{
	switch (event->kind) {
	case SESSION_STATE_CHANGED:
	case SESSION_FILE_ADDED:
	case SESSION_FILE_DROPPED:
	case SESSION_TRIGGERED:
	case SESSION_LOST_DATA:
	case SESSION_POLICY_CHANGED:
	case SESSION_REMOVED:
	case SESSIONS_RESTORED:
	case SESSIONS_RECONFIGURED:
		update((struct metrics_file *)policy);
		break;
	default:
		break;
	}
}

static void open_policy(struct policy *policy)
{
	struct metrics_file *file = (struct metrics_file *)policy;

	file->changed = evtimer_new(policy->sessions->base, on_due, file);
	file->refresh = evtimer_new(policy->sessions->base, on_due, file);
}

static void close_policy(struct policy *policy)
{
	struct metrics_file *file = (struct metrics_file *)policy;

	event_free(file->changed);
	event_free(file->refresh);
}

const struct policy_type metrics_file_policy = {
	.name = "metrics-file",
	.size = sizeof(struct metrics_file),
	.open = open_policy,
	.close = close_policy,
	.hear = hear,
};
