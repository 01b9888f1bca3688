#include "daemon/sink/segment.h"

#include "common/perfdata/repair.h"
#include "daemon/binaries/catalog.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#define FILE_MODE 0640

struct error *segment_create(const struct sink_plan *plan, uint64_t sequence,
			     const struct clock_pair *start, struct segment **ret)
{
	const struct sink_config *config = &plan->config;
	AUTO_FREE struct segment *segment = NEW(struct segment);
	struct writer_config writing = {
		.events = plan->events,
		.event_count = config->event_count,
		.features = &plan->machine,
		.compression = (int)config->options->compress,
		.session = config->session,
		.labels = config->options->labels,
		.sequence = sequence,
		.snapshot = config->options->mode == MODE_RING,
		.start = *start,
	};

	segment->plan = plan;
	file_name_format(sequence, start->wall, segment->name);
	snprintf(segment->open_name, sizeof(segment->open_name), "%s" FILE_OPEN_SUFFIX,
		 segment->name);
	segment->fd = openat(config->dir_fd, segment->open_name,
			     O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, FILE_MODE);
	if (segment->fd < 0)
		return error_errno("Can't create %s", segment->open_name);

	struct error *error =
		perfdata_writer_open(segment->fd, segment->open_name, &writing, &segment->writer);

	if (error)
		segment_discard(MOVE(segment));
	else
		*ret = MOVE(segment);
	return error;
}

static void drop_pins(struct segment *segment)
{
	VECTOR_EACH(id, &perfdata_writer_notes(segment->writer)->binaries)
		catalog_unpin(segment->plan->config.catalog, id);
}

void segment_free(struct segment *segment)
{
	if (segment->writer) {
		drop_pins(segment);
		perfdata_writer_free(segment->writer);
	}
	fd_close(&segment->fd);
	free(segment);
}

void segment_discard(struct segment *segment)
{
	unlinkat(segment->plan->config.dir_fd, segment->open_name, 0);
	segment_free(segment);
}

/* Counts what the writer was given and the file does not hold. */
static struct error *salvage(struct segment *segment, struct segment_outcome *outcome)
{
	const struct notes *added = perfdata_writer_notes(segment->writer);
	AUTO_CLEAR(notes_clear) struct notes kept = {0};
	struct error *error = perfdata_repair_as(segment->fd, file_reason_name(FILE_REASON_DISK));

	if (!error)
		error = notes_read(segment->fd, &kept);
	/* Otherwise the file stays open, and the next start tries again. */
	if (error && !error->number)
		unlinkat(segment->plan->config.dir_fd, segment->open_name, 0);
	if (!error || !error->number) {
		outcome->lost = added->samples - kept.samples;
		outcome->lost_trace = added->aux_bytes > kept.aux_bytes;
	}
	return error;
}

static struct error *publish(struct segment *segment, struct segment_outcome *outcome)
{
	const struct sink_config *config = &segment->plan->config;
	const struct notes *notes = perfdata_writer_notes(segment->writer);
	AUTO_FREE struct file_info *file = NEW(struct file_info);

	/* How long this takes is up to the traced programs. */
	heartbeat_rest(&config->notifier.heartbeats->publisher);
	outcome->warning =
		catalog_flush(config->catalog, notes->binaries.items, notes->binaries.count);
	heartbeat_beat(&config->notifier.heartbeats->publisher);
	TRY(file_publish(config->dir_fd, segment->fd, segment->name));
	TRY(file_info_from_fd(segment->fd, segment->name, file));
	/* A salvaged file lists only the first of the binaries. */
	for (size_t i = 0; i < file->binaries.count; i++)
		catalog_pin(config->catalog, &notes->binaries.items[i]);
	outcome->file = MOVE(file);
	return NULL;
}

struct segment_outcome segment_close(struct segment *segment)
{
	struct segment_outcome outcome = {0};
	struct error *error = NULL;

	outcome.fault =
		perfdata_writer_finish(segment->writer, file_reason_name(segment->cut.reason),
				       &segment->end, &segment->cut.trigger);
	if (outcome.fault)
		error = salvage(segment, &outcome);
	if (!error)
		error = publish(segment, &outcome);
	if (outcome.fault)
		error_free(error);
	else
		outcome.fault = error;
	return outcome;
}
