#include "daemon/collector/recorder.h"

#include "daemon/collector/collector_loop.h"
#include "daemon/collector/collector_notices.h"
#include "daemon/collector/collector_priority.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <unistd.h>

enum command_kind {
	COMMAND_PAUSE,
	COMMAND_PAUSE_FOR_DISK,
	COMMAND_RESUME,
	COMMAND_CUT,
	COMMAND_STOP
};

struct command {
	enum command_kind kind;
	uint64_t request;
	enum file_reason reason; /* COMMAND_CUT */
	const char *ending;	 /* COMMAND_STOP */
};

struct commands {
	struct command *items;
	size_t count, capacity;
};

struct recorder {
	struct recorder_config config;
	struct session_options options;
	char *session;
	pthread_t thread;
	int wake_fd;

	struct collector collector; /* the thread's own, as is the next */
	uint64_t listed_changes;

	pthread_mutex_t lock; /* for the rest */
	struct commands commands;
	struct descriptor_infos descriptors;
	struct strings event_names; /* that `descriptors` has ever pointed to */
	struct sink *sink;
	const char *aux_pmu;
};

static const char *keep_name(struct recorder *recorder, const char *name)
{
	VECTOR_EACH(kept, &recorder->event_names)
		if (strcmp(*kept, name) == 0)
			return *kept;
	strings_add(&recorder->event_names, name);
	return *VECTOR_LAST(&recorder->event_names);
}

static void list_descriptors(struct recorder *recorder, const struct event_set *set)
{
	VECTOR_EACH(entry, &set->buffers) {
		const struct event_buffer *buffer = *entry;

		VECTOR_EACH(descriptor, &buffer->descriptors) {
			bool mapped = descriptor->fd == buffer->mapped_fd;
			struct descriptor_info info = {
				.fd = descriptor->fd,
				.event = keep_name(recorder, descriptor->event->spec->name),
				.tid = descriptor->tid,
				.cpu = buffer->cpu,
				.mapped = mapped,
				.output_to = mapped ? -1 : buffer->mapped_fd,
			};

			VECTOR_PUSH(&recorder->descriptors, info);
		}
	}
}

/* Shows the main thread what has changed. */
static void publish(struct recorder *recorder)
{
	const struct collector *collector = &recorder->collector;
	uint64_t changes = collector->set->changes + 1;

	VECTOR_EACH(trigger, &collector->triggers)
		changes += trigger->watch ? trigger->watch->set->changes << 32 : 0;
	if (changes == recorder->listed_changes)
		return;
	recorder->listed_changes = changes;

	pthread_mutex_lock(&recorder->lock);
	recorder->descriptors.count = 0;
	list_descriptors(recorder, collector->set);
	VECTOR_EACH(trigger, &collector->triggers)
		if (trigger->watch)
			list_descriptors(recorder, trigger->watch->set);
	recorder->sink = collector->sink;
	recorder->aux_pmu =
		collector->plan->aux && collector->attached ? collector->plan->aux->pmu : NULL;
	pthread_mutex_unlock(&recorder->lock);
}

static void withdraw(struct recorder *recorder)
{
	pthread_mutex_lock(&recorder->lock);
	recorder->descriptors.count = 0;
	recorder->sink = NULL;
	pthread_mutex_unlock(&recorder->lock);
}

static void post_state(const struct collector *collector, uint64_t request)
{
	collector_post(collector,
		       (struct notice){.kind = collector_state(collector), .request = request});
}

static void obey(struct collector *collector, const struct command *command)
{
	if (command->kind == COMMAND_CUT) {
		collector_cut(collector, command->reason, command->request);
		return;
	}
	if (command->kind == COMMAND_RESUME)
		collector_resume(collector);
	else
		collector_pause(collector, command->kind == COMMAND_PAUSE_FOR_DISK);
	post_state(collector, command->request);
}

/* Returns the ending, if one of them is a stop. */
static const char *obey_commands(struct recorder *recorder)
{
	const char *ending = NULL;
	eventfd_t count;

	eventfd_read(recorder->wake_fd, &count);
	pthread_mutex_lock(&recorder->lock);

	struct commands commands = recorder->commands;

	recorder->commands = (struct commands){0};
	pthread_mutex_unlock(&recorder->lock);

	VECTOR_EACH(command, &commands) {
		ending = command->ending;
		if (ending)
			break;
		obey(&recorder->collector, command);
	}
	VECTOR_CLEAR(&commands);
	return ending;
}

static struct error *record_until_end(struct recorder *recorder, const char **ret_ending)
{
	struct collector *collector = &recorder->collector;

	publish(recorder);
	post_state(collector, 0);
	for (;;) {
		sink_set_resting(collector->sink, collector_state(collector) != NOTICE_RUNNING);

		bool has_commands = collector_wait(collector, recorder->wake_fd);

		TRY(collector_work(collector, ret_ending));
		publish(recorder);
		if (!*ret_ending && has_commands)
			*ret_ending = obey_commands(recorder);
		if (*ret_ending)
			return NULL;
	}
}

static void *run(void *argument)
{
	struct recorder *recorder = argument;
	struct notice ended = {.kind = NOTICE_ENDED, .reason = "error"};

	pthread_setname_np(pthread_self(), "collector");
	ended.error = collector_open(&recorder->collector, &recorder->config);
	if (!ended.error) {
		collector_raise_priority();
		ended.error = record_until_end(recorder, &ended.reason);
		if (ended.error)
			ended.reason = "error";
		collector_finish(&recorder->collector, ended.reason);
	}
	withdraw(recorder);
	collector_close(&recorder->collector);
	notifier_post(&recorder->config.notifier, ended);
	return NULL;
}

static void release(struct recorder *recorder)
{
	pthread_mutex_destroy(&recorder->lock);
	fd_close(&recorder->wake_fd);
	VECTOR_CLEAR(&recorder->commands);
	VECTOR_CLEAR(&recorder->descriptors);
	strings_clear(&recorder->event_names);
	session_options_clear(&recorder->options);
	free(recorder->session);
	free(recorder);
}
DEFINE_CLEANUP(struct recorder, release)

struct error *recorder_start(const struct recorder_config *config, struct recorder **ret)
{
	AUTO(release) struct recorder *recorder = NEW(struct recorder);
	sigset_t all, before;

	pthread_mutex_init(&recorder->lock, NULL);
	session_options_copy(&recorder->options, config->options);
	recorder->session = xstrdup(config->session);
	recorder->config = *config;
	recorder->config.options = &recorder->options;
	recorder->config.session = recorder->session;
	recorder->wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	if (recorder->wake_fd < 0)
		return error_errno("Can't start a collector");

	/* Signals are the main thread's business. */
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);

	int failure = pthread_create(&recorder->thread, NULL, run, recorder);

	pthread_sigmask(SIG_SETMASK, &before, NULL);
	errno = failure;
	if (failure)
		return error_errno("Can't start a collector");
	*ret = MOVE(recorder);
	return NULL;
}

void recorder_free(struct recorder *recorder)
{
	if (!recorder)
		return;
	pthread_join(recorder->thread, NULL);
	release(recorder);
}

static void send_command(struct recorder *recorder, struct command command)
{
	pthread_mutex_lock(&recorder->lock);
	VECTOR_PUSH(&recorder->commands, command);
	pthread_mutex_unlock(&recorder->lock);
	eventfd_write(recorder->wake_fd, 1);
}

void recorder_pause(struct recorder *recorder, bool for_disk, uint64_t request)
{
	send_command(recorder,
		     (struct command){.kind = for_disk ? COMMAND_PAUSE_FOR_DISK : COMMAND_PAUSE,
				      .request = request});
}

void recorder_resume(struct recorder *recorder, uint64_t request)
{
	send_command(recorder, (struct command){.kind = COMMAND_RESUME, .request = request});
}

void recorder_cut(struct recorder *recorder, enum file_reason reason, uint64_t request)
{
	send_command(recorder,
		     (struct command){.kind = COMMAND_CUT, .request = request, .reason = reason});
}

void recorder_stop(struct recorder *recorder, enum file_reason reason)
{
	send_command(recorder,
		     (struct command){.kind = COMMAND_STOP,
				      .ending = reason == FILE_REASON_SHUTDOWN ? "shutdown"
									       : "request"});
}

void recorder_descriptors(struct recorder *recorder, struct descriptor_infos *out)
{
	pthread_mutex_lock(&recorder->lock);
	VECTOR_EACH(info, &recorder->descriptors)
		VECTOR_PUSH(out, *info);
	pthread_mutex_unlock(&recorder->lock);
}

bool recorder_open_file(struct recorder *recorder, struct file_info *ret)
{
	pthread_mutex_lock(&recorder->lock);

	bool open = recorder->sink && sink_open_file(recorder->sink, ret);

	pthread_mutex_unlock(&recorder->lock);
	return open;
}

const char *recorder_aux_pmu(struct recorder *recorder)
{
	pthread_mutex_lock(&recorder->lock);

	const char *pmu = recorder->aux_pmu;

	pthread_mutex_unlock(&recorder->lock);
	return pmu;
}
