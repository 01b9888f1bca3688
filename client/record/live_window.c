#include "client/record/live_window.h"

#include "client/sources/sources.h"

#define INTERVAL_MIN NS_PER_S
#define INTERVAL_MAX (30 * NS_PER_S)
/* Frames are this many times their cost apart, so that they take about 1% of a core. */
#define THRIFT 100
/* The first frame of a new recording covers this much. */
#define FIRST_LENGTH (500 * NS_PER_MS)

uint64_t live_window_wait(const struct live_window *window)
{
	bool first = !window->moved_at;
	uint64_t now = clock_now(first ? CLOCK_REALTIME : CLOCK_MONOTONIC);
	uint64_t due = first ? window->started + SESSION_WRITE_DELAY + FIRST_LENGTH
			     : window->moved_at + window->interval;

	return window->is_final ? UINT64_MAX : due - MIN(due, now);
}

static void move_to(struct live_window *window, uint64_t until)
{
	window->range = (struct time_range){.since = until - MIN(window->length, until - 1),
					    .until = until};
	window->moved_at = clock_now(CLOCK_MONOTONIC);
	window->interval = window->interval ?: window->delay ?: INTERVAL_MIN;
}

void live_window_advance(struct live_window *window)
{
	move_to(window, clock_now(CLOCK_REALTIME) - SESSION_WRITE_DELAY);
}

void live_window_finish(struct live_window *window, uint64_t ended)
{
	move_to(window, ended);
	window->is_final = true;
}

/* The first frames read the binaries, so the interval follows the cost only by steps. */
void live_window_charge(struct live_window *window, uint64_t cpu_time)
{
	uint64_t fitted = MIN(cpu_time * THRIFT, 2 * window->interval);
	uint64_t seconds = (fitted + NS_PER_S - 1) / NS_PER_S;

	window->interval =
		window->delay ?: MAX(INTERVAL_MIN, MIN(seconds * NS_PER_S, INTERVAL_MAX));
}
