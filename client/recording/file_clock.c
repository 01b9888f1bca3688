#include "client/recording/file_clock.h"

/* A pair's two clocks are not read at one instant, so a smaller difference is no step. */
#define STEP_MIN (100 * (int64_t)NS_PER_MS)

void file_clock_init(struct file_clock *clock, const struct clock_pair *pairs, size_t count)
{
	*clock = (struct file_clock){0};
	for (size_t i = 0; i < count; i++) {
		const struct clock_pair *pair = &pairs[i], *last = &pairs[i ? i - 1 : 0];
		uint64_t elapsed = pair->monotonic ? pair->monotonic - last->monotonic
						   : pair->time - last->time;
		int64_t step = (int64_t)(pair->wall - last->wall - elapsed);

		if (pair->wall && (!clock->count || pair->time >= VECTOR_LAST(clock)->time))
			VECTOR_PUSH(
				clock,
				(struct clock_segment){
					.time = pair->time,
					.wall = pair->wall,
					.step = step <= -STEP_MIN || step >= STEP_MIN ? step : 0,
				});
	}
}

void file_clock_clear(struct file_clock *clock)
{
	VECTOR_CLEAR(clock);
}

static struct interval times_of(const struct file_clock *clock, const struct clock_segment *segment)
{
	return (struct interval){
		segment == clock->items ? 0 : segment->time,
		segment == VECTOR_LAST(clock) ? UINT64_MAX : MAX(segment[1].time, 1) - 1,
	};
}

/* Negative for a time before the records' clock began. */
static __int128 time_in(const struct clock_segment *segment, uint64_t wall, bool steady)
{
	return (__int128)wall - segment->wall - (steady ? segment->later_steps : 0) + segment->time;
}

static uint64_t clamp(__int128 time, struct interval bounds)
{
	return (uint64_t)MAX(MIN(time, (__int128)bounds.to), (__int128)bounds.from);
}

uint64_t file_clock_time(const struct file_clock *clock, uint64_t wall, enum range_end end)
{
	for (size_t i = 0; i < clock->count; i++) {
		const struct clock_segment *segment =
			&clock->items[end == RANGE_START ? i : clock->count - 1 - i];
		struct interval times = times_of(clock, segment);
		__int128 time = time_in(segment, wall, false);

		if (end == RANGE_START ? time <= (__int128)times.to : time >= (__int128)times.from)
			return clamp(time, times);
	}
	return end == RANGE_START ? UINT64_MAX : 0;
}

uint64_t file_clock_steady_of(const struct file_clock *clock, uint64_t wall, enum range_end end)
{
	if (!clock->count)
		return wall;
	return wall +
	       (uint64_t)file_clock_segment(clock, file_clock_time(clock, wall, end))->later_steps;
}

void file_clock_select(const struct file_clock *clock, const struct time_range *range,
		       struct intervals *out)
{
	uint64_t last = range->last ?: UINT64_MAX;

	if (!time_range_needs_wall_clock(range)) {
		intervals_add(out, range->first, last);
		return;
	}
	VECTOR_EACH(segment, clock) {
		struct interval times = times_of(clock, segment);
		__int128 from = MAX(times.from, range->first), to = MIN(times.to, last);

		if (range->since)
			from = MAX(from, time_in(segment, range->since, !range->dated));
		if (range->until)
			to = MIN(to, time_in(segment, range->until, !range->dated));
		if (from <= to)
			intervals_add(out, (uint64_t)from, (uint64_t)to);
	}
}
