#include "daemon/events/clock_watch.h"

#include "common/base/units.h"
#include "common/host/cpu_counter.h"

#include <unistd.h>

/* Conversions that were rounded differently are nearer than this. */
#define TOLERANCE NS_PER_MS

/* The kernel renews the page of an enabled event whenever its thread is switched in. */
struct error *clock_watch_open(struct clock_watch *watch, const struct host *host,
			       const struct kernel_features *features)
{
	struct perf_event_attr attr = dummy_attr();

	if (!features->counter)
		return NULL;
	attr.disabled = 0;

	AUTO_CLOSE int fd = host->open_event(&attr, 0, -1, -1, 0);

	if (fd < 0 || !ring_map(&watch->ring, fd, (size_t)getpagesize()))
		return error_errno("Can't watch the clock of %s", features->counter->title);
	return NULL;
}

void clock_watch_close(struct clock_watch *watch)
{
	ring_unmap(&watch->ring);
}

bool clock_watch_sees_reset(const struct clock_watch *watch, const struct kernel_features *features)
{
	if (!watch->ring.control)
		return false;

	struct time_conversion present = time_conversion_of(watch->ring.control);
	uint64_t counter = cpu_counter_read();
	uint64_t error = time_from_counter(&present, counter) -
			 time_from_counter(&features->conversion, counter);

	return !present.valid || MIN(error, -error) > TOLERANCE;
}
