#include "daemon/session/on_file.h"

#include "common/base/log.h"
#include "daemon/session/metrics_file.h"
#include "daemon/session/program.h"
#include "daemon/session/pruner.h"
#include "daemon/session/saved_state.h"

#include <sys/eventfd.h>
#include <sysexits.h>

#define SLOT_COUNT 4
#define LONGEST_BACKOFF_SHIFT 8 /* a second, doubled this many times */

/* Room for one run of the program. */
struct slot {
	struct on_file *on_file;
	struct worker *worker;
	struct session *session; /* NULL once it has been removed */
	uint64_t sequence;
	struct program program;
	int status;
};

struct on_file {
	struct service *service;
	struct slot slots[SLOT_COUNT];
	struct event *retry;
	int cancel_fd;
	uint64_t turns;
};

size_t on_file_backlog(const struct session *session)
{
	const struct archive *archive = &session->archive;

	return archive->files.count - archive_index_after(archive, session->on_file.delivered);
}

/* There must be a backlog. */
static const struct file_info *next_file(const struct session *session)
{
	return session->archive.files
		.items[session->archive.files.count - on_file_backlog(session)];
}

static struct error *run_program(void *context)
{
	struct slot *slot = context;

	TRY(program_run(&slot->program, &slot->status));
	if (slot->status != 0 && slot->status != EX_TEMPFAIL)
		return error_new(ERROR_FAILED, "%s exited with status %d.", slot->program.path,
				 slot->status);
	return NULL;
}

static void defer(struct session *session, const struct slot *slot)
{
	uint64_t backoff = NS_PER_S << MIN(session->on_file.deferrals, LONGEST_BACKOFF_SHIFT);

	session->on_file.deferrals++;
	session->on_file.retry_at = clock_now(CLOCK_MONOTONIC) + backoff;
	log_session(LOG_INFO, session->name, "on-file tries %s again in %s.",
		    slot->program.argument, duration_format(backoff).text);
}

static void settle(struct session *session, const struct slot *slot, const struct error *error)
{
	if (error) {
		AUTO_FREE char *warning = xasprintf("on-file: %s", error->message);

		session->on_file.failures++;
		run_warn(session->run, warning);
		log_session(LOG_WARNING, session->name, "on-file failed for %s: %s",
			    slot->program.argument, error->message);
	}
	session->on_file.deferrals = 0;
	/* An older file may have been repaired meanwhile. Then this one comes again after it. */
	if (!on_file_backlog(session) || next_file(session)->sequence >= slot->sequence)
		session->on_file.delivered = slot->sequence;
	pruner_apply(session);
	saved_state_update(session);
	metrics_file_update(session->service->metrics_file);
}

static void on_program_done(void *context, struct error *error)
{
	struct slot *slot = context;
	struct session *session = MOVE(slot->session);
	bool cancelled = error && slot->on_file->service->stopping;

	if (session)
		session->on_file.busy = false;
	if (session && !error && slot->status == EX_TEMPFAIL)
		defer(session, slot);
	else if (session && !cancelled)
		settle(session, slot, error);
	error_free(error);
	free(slot->program.path);
	free(slot->program.argument);
	free(slot->program.variable);
	on_file_advance(slot->on_file);
}

static void hand_over(struct slot *slot, struct session *session)
{
	struct on_file *on_file = slot->on_file;
	const struct service *service = on_file->service;
	const struct file_info *file = next_file(session);

	if (on_file->cancel_fd < 0)
		on_file->cancel_fd = eventfd(0, EFD_CLOEXEC);
	session->on_file.busy = true;
	session->on_file.turn = ++on_file->turns;
	slot->session = session;
	slot->sequence = file->sequence;
	slot->program = (struct program){
		.path = xstrdup(service->config->daemon.on_file),
		.argument = storage_file_path(service->storage, session->name, file->name),
		.variable = xasprintf("TRACERD_SESSION=%s", session->name),
		.timeout = service->config->daemon.on_file_timeout,
		.cancel_fd = on_file->cancel_fd,
	};
	worker_submit(slot->worker, run_program, on_program_done, slot);
}

/* The one that has waited longest for a turn, or NULL. Sets the timer for those put off. */
static struct session *choose_session(struct on_file *on_file)
{
	uint64_t now = clock_now(CLOCK_MONOTONIC), next_retry = UINT64_MAX;
	struct session *chosen = NULL;

	SESSIONS_EACH(session, on_file->service) {
		if (!session->run || session->removing || session->on_file.busy ||
		    !on_file_backlog(session))
			continue;
		if (session->on_file.retry_at > now)
			next_retry = MIN(next_retry, session->on_file.retry_at);
		else if (!chosen || session->on_file.turn < chosen->on_file.turn)
			chosen = session;
	}
	if (next_retry != UINT64_MAX)
		timer_set(on_file->retry, next_retry - now);
	return chosen;
}

void on_file_advance(struct on_file *on_file)
{
	const struct service *service = on_file->service;

	if (!service->config->daemon.on_file) {
		SESSIONS_EACH(session, service)
			session->on_file.delivered = session->archive.last_sequence;
		return;
	}
	for (size_t i = 0; i < SLOT_COUNT && !service->stopping; i++) {
		struct slot *slot = &on_file->slots[i];
		struct session *session =
			worker_is_idle(slot->worker) ? choose_session(on_file) : NULL;

		if (session)
			hand_over(slot, session);
	}
}

static void on_retry(int fd, short what, void *context)
{
	(void)fd, (void)what;
	on_file_advance(context);
}

void on_file_cancel(struct on_file *on_file)
{
	if (on_file->cancel_fd >= 0)
		eventfd_write(on_file->cancel_fd, 1);
}

bool on_file_is_idle(const struct on_file *on_file)
{
	for (size_t i = 0; i < SLOT_COUNT; i++)
		if (!worker_is_idle(on_file->slots[i].worker))
			return false;
	return true;
}

void on_file_forget(struct session *session)
{
	struct on_file *on_file = session->service->on_file;

	for (size_t i = 0; i < SLOT_COUNT; i++)
		if (on_file->slots[i].session == session)
			on_file->slots[i].session = NULL;
	memset(&session->on_file, 0, sizeof(session->on_file));
}

struct on_file *on_file_new(struct service *service)
{
	struct on_file *on_file = NEW(struct on_file);

	on_file->service = service;
	on_file->retry = evtimer_new(service->base, on_retry, on_file);
	on_file->cancel_fd = -1;
	for (size_t i = 0; i < SLOT_COUNT; i++) {
		on_file->slots[i].on_file = on_file;
		on_file->slots[i].worker = worker_new(service->mailbox, "on-file");
	}
	return on_file;
}

void on_file_destroy(struct on_file *on_file)
{
	if (!on_file)
		return;
	for (size_t i = 0; i < SLOT_COUNT; i++)
		worker_destroy(on_file->slots[i].worker);
	event_free(on_file->retry);
	fd_close(&on_file->cancel_fd);
	free(on_file);
}
