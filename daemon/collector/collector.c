#include "daemon/collector/collector.h"

#include "daemon/collector/collector_actions.h"
#include "daemon/collector/collector_loop.h"
#include "daemon/collector/collector_notices.h"
#include "daemon/collector/collector_priority.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <unistd.h>

static const char *keep_name(struct collector *collector, const char *name)
{
	VECTOR_EACH(kept, &collector->shared.event_names)
		if (strcmp(*kept, name) == 0)
			return *kept;
	strings_add(&collector->shared.event_names, name);
	return *VECTOR_LAST(&collector->shared.event_names);
}

static void list_descriptors(struct collector *collector, const struct event_set *set)
{
	VECTOR_EACH(entry, &set->buffers) {
		const struct event_buffer *buffer = *entry;

		VECTOR_EACH(descriptor, &buffer->descriptors) {
			bool mapped = descriptor->fd == buffer->mapped_fd;
			struct descriptor_info info = {
				.fd = descriptor->fd,
				.event = keep_name(collector, descriptor->event->spec->name),
				.tid = descriptor->tid,
				.cpu = buffer->cpu,
				.mapped = mapped,
				.output_to = mapped ? -1 : buffer->mapped_fd,
			};

			VECTOR_PUSH(&collector->shared.descriptors, info);
		}
	}
}

/* Shows the main thread what has changed. */
static void publish(struct collector *collector)
{
	uint64_t changes = collector->set->changes + 1;

	VECTOR_EACH(trigger, &collector->triggers)
		changes += trigger->watch ? trigger->watch->set->changes << 32 : 0;
	if (changes == collector->listed_changes)
		return;
	collector->listed_changes = changes;

	pthread_mutex_lock(&collector->shared.lock);
	collector->shared.descriptors.count = 0;
	list_descriptors(collector, collector->set);
	VECTOR_EACH(trigger, &collector->triggers)
		if (trigger->watch)
			list_descriptors(collector, trigger->watch->set);
	collector->shared.sink = collector->sink;
	collector->shared.aux_pmu =
		collector->plan->aux && collector->attached ? collector->plan->aux->pmu : NULL;
	pthread_mutex_unlock(&collector->shared.lock);
}

static void withdraw(struct collector *collector)
{
	pthread_mutex_lock(&collector->shared.lock);
	collector->shared.descriptors.count = 0;
	collector->shared.sink = NULL;
	pthread_mutex_unlock(&collector->shared.lock);
}

static void post_state(const struct collector *collector, uint64_t request)
{
	collector_post(collector,
		       (struct notice){.kind = collector_state(collector), .request = request});
}

static void obey(struct collector *collector, const struct collector_command *command)
{
	if (command->kind == COMMAND_SWITCH_OUTPUT) {
		collector_close_file(collector, command->reason, command->request);
		return;
	}
	if (command->kind == COMMAND_RESUME)
		collector_resume_events(collector);
	else
		collector_pause_events(collector, command->kind == COMMAND_PAUSE_FOR_DISK);
	post_state(collector, command->request);
}

/* Returns the ending, if one of them is a stop. */
static const char *obey_commands(struct collector *collector)
{
	const char *ending = NULL;
	eventfd_t count;

	eventfd_read(collector->wake_fd, &count);
	pthread_mutex_lock(&collector->shared.lock);

	struct collector_commands commands = collector->shared.commands;

	collector->shared.commands = (struct collector_commands){0};
	pthread_mutex_unlock(&collector->shared.lock);

	VECTOR_EACH(command, &commands) {
		ending = command->ending;
		if (ending)
			break;
		obey(collector, command);
	}
	VECTOR_CLEAR(&commands);
	return ending;
}

static struct error *record_until_end(struct collector *collector, const char **ret_ending)
{
	publish(collector);
	post_state(collector, 0);
	for (;;) {
		heartbeat_beat(&collector->config.notifier.heartbeats->collector);
		sink_set_resting(collector->sink, collector_state(collector) != NOTICE_RUNNING);

		bool has_commands = collector_wait(collector, collector->wake_fd);

		TRY(collector_work(collector, ret_ending));
		publish(collector);
		if (!*ret_ending && has_commands)
			*ret_ending = obey_commands(collector);
		if (*ret_ending)
			return NULL;
	}
}

static void *run(void *argument)
{
	struct collector *collector = argument;
	struct notice ended = {.kind = NOTICE_ENDED, .reason = "error"};

	pthread_setname_np(pthread_self(), "collector");
	ended.error = collector_open(collector);
	if (!ended.error) {
		collector_raise_priority();
		ended.error = record_until_end(collector, &ended.reason);
		heartbeat_rest(&collector->config.notifier.heartbeats->collector);
		if (ended.error)
			ended.reason = "error";
		collector_finish(collector, ended.reason);
	}
	withdraw(collector);
	collector_close(collector);
	notifier_post(&collector->config.notifier, ended);
	return NULL;
}

static void release(struct collector *collector)
{
	pthread_mutex_destroy(&collector->shared.lock);
	fd_close(&collector->wake_fd);
	VECTOR_CLEAR(&collector->shared.commands);
	VECTOR_CLEAR(&collector->shared.descriptors);
	strings_clear(&collector->shared.event_names);
	session_options_clear(&collector->options);
	free(collector->session);
	free(collector);
}
DEFINE_CLEANUP(struct collector, release)

struct error *collector_start(const struct collector_config *config, struct collector **ret)
{
	AUTO(release) struct collector *collector = NEW(struct collector);
	sigset_t all, before;

	pthread_mutex_init(&collector->shared.lock, NULL);
	session_options_copy(&collector->options, config->options);
	collector->session = xstrdup(config->session);
	collector->config = *config;
	collector->config.options = &collector->options;
	collector->config.session = collector->session;
	collector->wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	if (collector->wake_fd < 0)
		return error_errno("Can't start a collector");

	/* Signals are the main thread's business. */
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);

	int failure = pthread_create(&collector->thread, NULL, run, collector);

	pthread_sigmask(SIG_SETMASK, &before, NULL);
	errno = failure;
	if (failure)
		return error_errno("Can't start a collector");
	*ret = MOVE(collector);
	return NULL;
}

void collector_free(struct collector *collector)
{
	if (!collector)
		return;
	pthread_join(collector->thread, NULL);
	release(collector);
}

static void send_command(struct collector *collector, struct collector_command command)
{
	pthread_mutex_lock(&collector->shared.lock);
	VECTOR_PUSH(&collector->shared.commands, command);
	pthread_mutex_unlock(&collector->shared.lock);
	eventfd_write(collector->wake_fd, 1);
}

void collector_pause(struct collector *collector, bool for_disk, uint64_t request)
{
	send_command(collector, (struct collector_command){.kind = for_disk ? COMMAND_PAUSE_FOR_DISK
									    : COMMAND_PAUSE,
							   .request = request});
}

void collector_resume(struct collector *collector, uint64_t request)
{
	send_command(collector,
		     (struct collector_command){.kind = COMMAND_RESUME, .request = request});
}

void collector_switch_output(struct collector *collector, enum file_reason reason, uint64_t request)
{
	send_command(collector, (struct collector_command){.kind = COMMAND_SWITCH_OUTPUT,
							   .request = request,
							   .reason = reason});
}

void collector_stop(struct collector *collector, enum file_reason reason)
{
	send_command(collector, (struct collector_command){.kind = COMMAND_STOP,
							   .ending = reason == FILE_REASON_SHUTDOWN
									     ? "shutdown"
									     : "request"});
}

void collector_descriptors(struct collector *collector, struct descriptor_infos *out)
{
	pthread_mutex_lock(&collector->shared.lock);
	VECTOR_EACH(info, &collector->shared.descriptors)
		VECTOR_PUSH(out, *info);
	pthread_mutex_unlock(&collector->shared.lock);
}

bool collector_open_file(struct collector *collector, struct file_info *ret)
{
	pthread_mutex_lock(&collector->shared.lock);

	bool open = collector->shared.sink && sink_open_file(collector->shared.sink, ret);

	pthread_mutex_unlock(&collector->shared.lock);
	return open;
}

const char *collector_aux_pmu(struct collector *collector)
{
	pthread_mutex_lock(&collector->shared.lock);

	const char *pmu = collector->shared.aux_pmu;

	pthread_mutex_unlock(&collector->shared.lock);
	return pmu;
}
