#include "client/digest/totals_player.h"

#include "common/base/text.h"
#include "common/perfdata/compose.h"
#include "common/perfdata/totals.h"

/* Whether each minute of the file's wall clock lies in one bucket. */
static bool fits_buckets(const struct reading_plan *plan, const struct file_clock *clock,
			 uint64_t step)
{
	if (!clock->count)
		return false;
	VECTOR_EACH(segment, clock)
		if (segment->step)
			return false;
	return !step || (plan->knows_wall_clock && step % TOTALS_STEP == 0 &&
			 clock->items->later_steps % (int64_t)TOTALS_STEP == 0);
}

bool totals_may_serve(const struct reading_plan *plan, const struct planned_file *planned,
		      const struct grouping *grouping)
{
	return planned->has_totals && !planned->aux_type && grouping->totals_suffice &&
	       fits_buckets(plan, &planned->clock, grouping->step);
}

bool totals_load(const struct planned_file *planned, struct buffer *section, struct cursor *rest)
{
	struct totals_header header;

	if (!perfdata_reader_load_totals(planned->reader, section) ||
	    !totals_open(section, perfdata_reader_info(planned->reader)->events.count, &header,
			 rest))
		return false;
	/* A snapshot's waits are cut where its span begins. */
	return header.from > header.to ||
	       (header.phase == planned->clock.items->wall % TOTALS_STEP &&
		intervals_cover(&planned->fresh, header.from, header.to) &&
		(!planned->snapshot || header.from >= planned->span.from));
}

/* Its id in that table. */
static uint64_t introduce_cgroup(struct task_table *cgroups, const char *path)
{
	uint64_t id = *path ? text_hash(path) | 1 : 0;

	if (id && !task_table_find_cgroup(cgroups, id)) {
		AUTO_CLEAR(buffer_clear) struct buffer record = {0};

		compose_cgroup(&record, &(struct cgroup_record){id, path},
			       &(struct record_origin){0});
		task_table_apply(cgroups, (const void *)record.data, 0);
	}
	return id;
}

static uint64_t steady_time_of(const struct file_clock *clock, const struct totals_row *row)
{
	uint64_t minute = (uint64_t)(int64_t)row->minute;

	return (clock->items->wall / TOTALS_STEP + minute) * TOTALS_STEP +
	       (uint64_t)clock->items->later_steps;
}

/* Takes the rows of one bucket, and gives their part of the series' tally. */
static struct tally take_bucket(struct totals_entry *entry, const struct grouping *grouping,
				const struct file_clock *clock, uint64_t *steady)
{
	struct tally *whole = &entry->series.tally, part = *whole;
	struct totals_row row;

	part.count = part.sum = whole->weightless = 0;
	for (bool first = true; entry->rows.left; first = false) {
		memcpy(&row, entry->rows.at, sizeof(row));
		if (first)
			*steady = steady_time_of(clock, &row);
		else if (grouping_bucket(grouping, steady_time_of(clock, &row)) !=
			 grouping_bucket(grouping, *steady))
			break;
		cursor_bytes(&entry->rows, sizeof(row));
		part.count += row.count;
		part.sum += row.sum;
	}
	part.variance *= (double)part.count / (double)whole->count;
	return part;
}

void totals_play(struct sample_loader *loader, const struct grouping *grouping,
		 struct recording_file *file, struct task_table *cgroups, struct cursor rest)
{
	struct recorded_sample *sample = &loader->sample;
	struct process process = {.pid = -1};
	struct thread thread = {.process = &process};
	struct totals_entry entry;

	*sample = (struct recorded_sample){
		.data.origin = {.pid = -1, .tid = -1, .cpu = -1}, .file = file, .grouped = true};
	file->tasks = cgroups;
	while (totals_next(&rest, &entry)) {
		const struct totals_key *key = &entry.series.key;

		thread.tid = key->tid;
		memcpy(thread.name, key->comm, sizeof(thread.name));
		sample_loader_identify(loader, file->info->events.items[key->event], &thread);
		sample->measures_cpu &= !key->idle;
		sample->wait.state = key->state;
		sample->data.cgroup = introduce_cgroup(cgroups, entry.cgroup);
		while (entry.rows.left) {
			sample->tally = take_bucket(&entry, grouping, &file->planned->clock,
						    &sample->steady);
			if (sample_loader_admit(loader, true))
				grouping->add(grouping->context, sample);
		}
	}
	file->tasks = NULL;
	sample->thread = NULL;
}
