/* The collector's state, which only the files of this folder see. */
#pragma once

#include "daemon/collector/collector_config.h"
#include "daemon/collector/copy_records.h"
#include "daemon/events/clock_watch.h"
#include "daemon/events/hotplug.h"
#include "daemon/trigger/trigger.h"

#include <pthread.h>

enum collector_command_kind {
	COMMAND_PAUSE,
	COMMAND_PAUSE_FOR_DISK,
	COMMAND_RESUME,
	COMMAND_SWITCH_OUTPUT,
	COMMAND_STOP
};

struct collector_command {
	enum collector_command_kind kind;
	uint64_t request;
	enum file_reason reason; /* COMMAND_SWITCH_OUTPUT */
	const char *ending;	 /* COMMAND_STOP */
};

struct collector_commands {
	struct collector_command *items;
	size_t count, capacity;
};

/* What the collector's thread and the main thread both use. */
struct collector_shared {
	pthread_mutex_t lock; /* for the other fields */
	struct collector_commands commands;
	struct descriptor_infos descriptors;
	struct strings event_names; /* that `descriptors` has ever pointed to */
	struct sink *sink;
	const char *aux_pmu;
};

struct collector {
	/* These are set before the thread starts, and never change. */
	struct collector_config config; /* points to the next two */
	struct session_options options;
	char *session;
	pthread_t thread;
	int wake_fd;

	struct collector_shared shared;

	/* The rest belongs to the collector's thread. */
	uint64_t listed_changes; /* of the event sets, when `shared.descriptors` was filled */
	struct host host;	 /* the daemon's, but noting shortages in the next field */
	struct error *shortage;
	struct target *target;
	struct hotplug hotplug;
	struct clock_watch clock_watch;
	struct waits *waits; /* NULL without the option */
	struct event_plan *plan;
	struct event_set *set;
	struct gate *gate; /* these three are NULL where no event can use one */
	struct frame_reader *frame_reader;
	struct stack_reader *stack_reader;
	struct sink_event *sink_events;
	struct sink *sink;
	struct record_copier copier;
	struct trigger_context trigger_context;
	VECTOR(struct trigger) triggers;

	bool attached; /* false while none of its units has a cgroup */
	bool paused;
	uint64_t paused_at;	 /* wall clock */
	struct strings warnings; /* those already given */

	/* By the monotonic clock. */
	uint64_t eager_until; /* rounds come often, since the target has been changing */
	uint64_t next_round, last_survey, next_loss_notice, deadline;
	bool rings_ready;   /* the last wait ended for the event set */
	bool triggers_busy; /* the last wait ended at once, for a trigger */
	uint64_t losses_noticed;
	bool escape_noticed;
};
