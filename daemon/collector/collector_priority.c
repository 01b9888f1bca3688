#include "daemon/collector/collector_priority.h"

#include "common/base/units.h"

#include <sched.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#define SCHEDULING_RESET_ON_FORK 1
#define COLLECTOR_NICE (-10)
#define COLLECTOR_SLICE (300 * NS_PER_US)

/* The kernel's struct sched_attr, whose header can't be included beside the C library's. */
struct scheduling {
	uint32_t size, policy;
	uint64_t flags;
	int32_t nice;
	uint32_t priority;
	uint64_t runtime, deadline, period;
};

void collector_raise_priority(void)
{
	struct scheduling wish = {.size = sizeof(wish),
				  .flags = SCHEDULING_RESET_ON_FORK,
				  .nice = COLLECTOR_NICE,
				  .runtime = COLLECTOR_SLICE};

	/* Otherwise whoever started the daemon has chosen. */
	if (sched_getscheduler(0) != SCHED_OTHER || getpriority(PRIO_PROCESS, 0) != 0 ||
	    syscall(SYS_sched_setattr, 0, &wish, 0) == 0)
		return;
	wish.nice = 0;
	syscall(SYS_sched_setattr, 0, &wish, 0);
}
