#include "daemon/source/tap.h"

#include <sys/epoll.h>
#include <unistd.h>

struct error *tap_new(struct event_plan *plan, struct target *target, struct tap **ret)
{
	int fd = epoll_create1(EPOLL_CLOEXEC);

	if (fd < 0)
		return error_errno("Can't wait for events");
	*ret = NEW(struct tap);
	**ret = (struct tap){.plan = plan, .target = target, .poll_fd = fd};
	return NULL;
}

void tap_destroy(struct tap *tap)
{
	if (!tap)
		return;
	VECTOR_EACH(channel, &tap->channels)
		channel_destroy(*channel);
	VECTOR_CLEAR(&tap->channels);
	VECTOR_CLEAR(&tap->newborn);
	flat_map_clear(&tap->events_by_id);
	flat_map_clear(&tap->threads);
	duplicates_clear(&tap->duplicates);
	anchors_clear(&tap->anchors);
	close(tap->poll_fd);
	free(tap);
}

/*
 * The kernel wakes every descriptor of a buffer, so one of them is enough. It must be a live one,
 * since one whose task has ended is ready for ever.
 */
static void poll_next_descriptor(struct tap *tap, struct channel *channel)
{
	struct epoll_event interest = {.events = EPOLLIN, .data.ptr = channel};

	for (; channel->polled < channel->descriptors.count; channel->polled++) {
		struct descriptor *descriptor = &channel->descriptors.items[channel->polled];

		if (!descriptor_has_hung_up(descriptor)) {
			epoll_ctl(tap->poll_fd, EPOLL_CTL_ADD, descriptor->fd, &interest);
			return;
		}
	}
	channel->closing |= channel->tid >= 0;
}

static void stop_polling(struct tap *tap, const struct channel *channel)
{
	if (channel->polled < channel->descriptors.count)
		epoll_ctl(tap->poll_fd, EPOLL_CTL_DEL,
			  channel->descriptors.items[channel->polled].fd, NULL);
}

void tap_poll(struct tap *tap)
{
	struct epoll_event ready[256];
	int count = epoll_wait(tap->poll_fd, ready, ARRAY_SIZE(ready), 0);

	for (int i = 0; i < count; i++) {
		struct channel *channel = ready[i].data.ptr;

		if (!(ready[i].events & (EPOLLHUP | EPOLLERR)))
			continue;
		stop_polling(tap, channel);
		channel->descriptors.items[channel->polled].hung_up = true;
		poll_next_descriptor(tap, channel);
	}
}

static struct channel *channel_of_cpu(const struct tap *tap, int cpu)
{
	VECTOR_EACH(channel, &tap->channels)
		if ((*channel)->cpu == cpu && !(*channel)->closing)
			return *channel;
	return NULL;
}

struct error *tap_open_site(struct tap *tap, int cpu, const struct site *site)
{
	struct channel *channel = cpu < 0 ? NULL : channel_of_cpu(tap, cpu);
	size_t first = channel ? channel->descriptors.count : 0;

	if (!channel)
		channel = channel_new(tap->next_index, cpu, cpu < 0 ? site->thread->tid : -1);

	struct error *error = channel_open_site(channel, tap->plan, tap->target->host, site);

	if (!channel->descriptors.count) {
		channel_destroy(channel);
		return error;
	}
	if (first == 0) {
		tap->next_index++;
		VECTOR_PUSH(&tap->channels, channel);
		if (cpu < 0)
			flat_map_put_pointer(&tap->threads, (uint64_t)channel->tid, channel);
	}
	for (size_t i = first; i < channel->descriptors.count; i++)
		flat_map_put_pointer(&tap->events_by_id, channel->descriptors.items[i].id,
				     (void *)channel->descriptors.items[i].event);
	if (channel->polled == first)
		poll_next_descriptor(tap, channel);
	channel_switch(channel, first, tap->switched_on & SWITCH_SIDEBAND, true);
	channel_switch(channel, first, tap->switched_on & SWITCH_RECORDING, true);
	tap->changes++;
	return error;
}

void tap_switch(struct tap *tap, unsigned kinds, bool on)
{
	/*
	 * What a child forks meanwhile may copy the old state, which a second pass mends. A trace
	 * that is only being frozen for a moment can't spare the time.
	 */
	bool twice = tap->overlaps || (tap->target->processes.count && kinds != SWITCH_AUX);

	tap->switched_on = on ? tap->switched_on | kinds : tap->switched_on & ~kinds;
	for (int pass = 0; pass < (twice ? 2 : 1); pass++)
		VECTOR_EACH(channel, &tap->channels)
			if (!(*channel)->closing)
				channel_switch(*channel, 0, kinds, on);
}

void tap_retire(struct tap *tap, const struct cpu_set *cpus)
{
	VECTOR_EACH(channel, &tap->channels) {
		if (cpus && ((*channel)->cpu < 0 || !cpu_set_has(cpus, (*channel)->cpu)))
			continue;
		channel_switch(*channel, 0, SWITCH_RECORDING, false);
		channel_switch(*channel, 0, SWITCH_SIDEBAND, false);
		(*channel)->closing = true;
	}
	/* The events that replace these have other ids. */
	duplicates_clear(&tap->duplicates);
}

static void forget_thread(struct tap *tap, const struct channel *channel)
{
	if (flat_map_get_pointer(&tap->threads, (uint64_t)channel->present_tid) == channel)
		flat_map_remove(&tap->threads, (uint64_t)channel->present_tid);
}

void tap_note_exec(struct tap *tap, struct channel *channel, int32_t pid)
{
	/* Unless that was the leader, the leader's end has passed for the process's. */
	tap->processes_changed |= target_note_fork(tap->target, pid, pid);
	if (channel->tid < 0)
		return;
	forget_thread(tap, channel);
	channel->present_tid = pid;
	flat_map_put_pointer(&tap->threads, (uint64_t)pid, channel);
}

void tap_close_channel(struct tap *tap, size_t position)
{
	struct channel *channel = tap->channels.items[position];

	stop_polling(tap, channel);
	VECTOR_EACH(descriptor, &channel->descriptors)
		flat_map_remove(&tap->events_by_id, descriptor->id);
	forget_thread(tap, channel);
	channel_destroy(channel);
	memmove(tap->channels.items + position, tap->channels.items + position + 1,
		(--tap->channels.count - position) * sizeof(channel));
	tap->changes++;
}

static bool has_threads(const struct target *target)
{
	AUTO_CLEAR(target_threads_clear) struct target_threads threads = {0};

	target_list_threads(target, &threads);
	return threads.count;
}

bool tap_tasks_have_ended(struct tap *tap)
{
	bool any = false;

	VECTOR_EACH(channel, &tap->channels)
		VECTOR_EACH(descriptor, &(*channel)->descriptors) {
			if (descriptor->event->spec->kind == EVENT_SIDEBAND)
				continue;
			if (!descriptor_has_hung_up(descriptor))
				return false;
			any = true;
		}
	/* While every traced CPU is offline, no descriptor can tell. */
	return any || event_plan_has_scope(tap->plan, SCOPE_THREAD) || !has_threads(tap->target);
}
