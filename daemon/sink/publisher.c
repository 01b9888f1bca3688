#include "daemon/sink/publisher.h"

#include "daemon/binaries/catalog.h"

#include <errno.h>
#include <pthread.h>
#include <utlist.h>

/* Each file that waits holds a descriptor and a compressor. */
#define BACKLOG_MAX 32

struct publisher {
	const struct sink_plan *plan;
	pthread_t thread;
	pthread_mutex_t lock;
	pthread_cond_t changed;
	struct segment *waiting; /* oldest first */
	size_t backlog;
	bool stopping;

	struct build_id kernel_text; /* with a pin, once `has_kernel_text` */
	atomic_bool has_kernel_text;
	_Atomic uint64_t lost;
	bool warned;	   /* of the store, and it has not worked since */
	int warned_number; /* of that warning's error; another cause is worth another warning */
};

static void post(const struct publisher *publisher, struct notice notice)
{
	notifier_post(&publisher->plan->config.notifier, notice);
}

void publisher_report_fault(const struct publisher *publisher, struct error *fault,
			    uint64_t request)
{
	if (request)
		post(publisher, (struct notice){.kind = NOTICE_FILE,
						.request = request,
						.error = error_copy(fault)});
	post(publisher, (struct notice){.kind = NOTICE_DISK_FAULT, .error = fault});
}

static void store_kernel_text(struct publisher *publisher)
{
	struct error *error =
		catalog_store_kernel_text(publisher->plan->config.catalog, &publisher->kernel_text);

	if (error)
		post(publisher, (struct notice){.kind = NOTICE_WARNING, .error = error});
	else
		publisher->has_kernel_text = true;
}

void publisher_note_kernel_text(struct publisher *publisher, struct perfdata_writer *writer)
{
	if (!publisher->has_kernel_text || perfdata_writer_notes(writer)->kernel_text.size)
		return;
	catalog_pin(publisher->plan->config.catalog, &publisher->kernel_text);
	perfdata_writer_note_kernel_text(writer, &publisher->kernel_text);
}

static void close_segment(struct publisher *publisher, struct segment *segment)
{
	struct session_totals *totals = publisher->plan->config.totals;
	uint64_t request = segment->cut.request;

	publisher_note_kernel_text(publisher, segment->writer);

	struct segment_outcome outcome = segment_close(segment);

	segment_free(segment);
	publisher->lost += outcome.lost;
	totals->lost += outcome.lost;
	totals->aux_lost += outcome.lost_trace;

	int number = outcome.warning ? outcome.warning->number : 0;
	bool repeated = publisher->warned && publisher->warned_number == number;

	publisher->warned = outcome.warning;
	publisher->warned_number = number;
	if (outcome.warning && !repeated)
		post(publisher, (struct notice){.kind = NOTICE_WARNING, .error = outcome.warning});
	else
		error_free(outcome.warning);
	if (outcome.file)
		post(publisher, (struct notice){.kind = NOTICE_FILE,
						.request = request,
						.file = outcome.file});
	if (outcome.fault)
		publisher_report_fault(publisher, outcome.fault, outcome.file ? 0 : request);
}

static struct segment *await_segment(struct publisher *publisher)
{
	pthread_mutex_lock(&publisher->lock);
	while (!publisher->waiting && !publisher->stopping)
		pthread_cond_wait(&publisher->changed, &publisher->lock);

	struct segment *segment = publisher->waiting;

	if (segment) {
		DL_DELETE(publisher->waiting, segment);
		publisher->backlog--;
	}
	pthread_cond_broadcast(&publisher->changed);
	pthread_mutex_unlock(&publisher->lock);
	return segment;
}

static void *publisher_run(void *argument)
{
	struct publisher *publisher = argument;
	struct heartbeat *heartbeat = &publisher->plan->config.notifier.heartbeats->publisher;

	pthread_setname_np(pthread_self(), "publisher");
	if (publisher->plan->traces_kernel)
		store_kernel_text(publisher);
	for (struct segment *segment; (segment = await_segment(publisher));) {
		heartbeat_beat(heartbeat);
		close_segment(publisher, segment);
		heartbeat_rest(heartbeat);
	}
	if (publisher->has_kernel_text)
		catalog_unpin(publisher->plan->config.catalog, &publisher->kernel_text);
	return NULL;
}

struct error *publisher_start(const struct sink_plan *plan, struct publisher **ret)
{
	AUTO_FREE struct publisher *publisher = NEW(struct publisher);

	*publisher = (struct publisher){
		.plan = plan,
		.lock = PTHREAD_MUTEX_INITIALIZER,
		.changed = PTHREAD_COND_INITIALIZER,
	};
	errno = pthread_create(&publisher->thread, NULL, publisher_run, publisher);
	if (errno)
		return error_errno("Can't start a thread");
	*ret = MOVE(publisher);
	return NULL;
}

void publisher_stop(struct publisher *publisher)
{
	pthread_mutex_lock(&publisher->lock);
	publisher->stopping = true;
	pthread_cond_broadcast(&publisher->changed);
	pthread_mutex_unlock(&publisher->lock);
	pthread_join(publisher->thread, NULL);
	pthread_cond_destroy(&publisher->changed);
	pthread_mutex_destroy(&publisher->lock);
	free(publisher);
}

void publisher_add(struct publisher *publisher, struct segment *segment)
{
	struct heartbeat *heartbeat = &publisher->plan->config.notifier.heartbeats->sink;

	heartbeat_rest(heartbeat);
	pthread_mutex_lock(&publisher->lock);
	while (publisher->backlog >= BACKLOG_MAX)
		pthread_cond_wait(&publisher->changed, &publisher->lock);
	heartbeat_beat(heartbeat);
	DL_APPEND(publisher->waiting, segment);
	publisher->backlog++;
	pthread_cond_broadcast(&publisher->changed);
	pthread_mutex_unlock(&publisher->lock);
}

uint64_t publisher_take_lost(struct publisher *publisher)
{
	return atomic_exchange(&publisher->lost, 0);
}
