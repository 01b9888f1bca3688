#include "common/host/counters.h"

#include "common/host/event.h"
#include "common/host/pmu.h"
#include "common/perfdata/event_names.h"

#include <errno.h>
#include <sched.h>

static bool opens(const struct host *host, const struct event_spec *event, bool cpu_wide)
{
	struct perf_event_attr attr = event->attr;
	int cpu = cpu_set_next(&event->cpus, -1);

	attr.disabled = 1;

	AUTO_CLOSE int fd = host->open_event(&attr, cpu_wide ? -1 : 0,
					     cpu_wide && cpu < 0 ? sched_getcpu() : cpu, -1, 0);

	return fd >= 0;
}

/*
 * Guests are left out where the PMU can do that. While a guest owns the PMU, the kernel refuses
 * an event that includes guests, and while there is such an event, it starts no such guest.
 */
static bool fit_sides(const struct host *host, struct event_spec *event, bool cpu_wide)
{
	if (event->sides_given || !event_is_hardware(event))
		return opens(host, event, cpu_wide);
	event->attr.exclude_guest = 1;
	if (opens(host, event, cpu_wide))
		return true;

	int number = errno;

	event->attr.exclude_guest = 0;
	if (opens(host, event, cpu_wide))
		return true;
	/* So that the refusal names the event's own fault. */
	event->attr.exclude_guest = 1;
	errno = number;
	return false;
}

bool counter_fit(const struct host *host, struct event_spec *event, bool cpu_wide)
{
	if (!event->most_precise && !event_is_hardware(event))
		return true;
	while (!fit_sides(host, event, cpu_wide)) {
		if (!event->most_precise || !event->attr.precise_ip)
			return false;
		event->attr.precise_ip--;
	}
	return true;
}

/* A process that may open nothing can't ask, and takes a core PMU's presence for a yes. */
static bool counter_exists(const struct host *host, const char *name)
{
	AUTO_CLEAR(event_specs_clear) struct event_specs specs = {0};
	AUTO(error_free) struct error *error = event_parse(host, name, &specs);

	VECTOR_EACH(event, &specs) {
		event->attr.exclude_kernel = 1;
		if (counter_fit(host, event, false) || errno == EACCES || errno == EPERM)
			return true;
	}
	return false;
}

void counters_list_generic(const struct host *host, struct strings *out)
{
	AUTO_CLEAR(strings_clear) struct strings names = {0};
	AUTO_CLEAR(pmus_clear) struct pmus cores = {0};

	pmus_load_cores(host, &cores);
	generic_event_names(&names);
	VECTOR_EACH(name, &names) {
		struct generic_event generic = {0};

		generic_event_find(*name, &generic);
		if (generic.type != PERF_TYPE_SOFTWARE && cores.count &&
		    counter_exists(host, *name))
			strings_add(out, *name);
	}
}
