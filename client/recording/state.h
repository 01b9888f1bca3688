/* The inside of a recording, for the files of this directory alone. */
#pragma once

#include "client/recording/binary_index.h"
#include "client/recording/file.h"
#include "client/sources/sources.h"
#include "common/perfdata/notes.h"

/* A file that overlaps the time range, before it is read. */
struct planned_file {
	const struct source_file *source;
	struct perfdata_reader *reader; /* kept from planning when opening it again won't do */
	struct time_range span;		/* that it covers, as far as it says */
	uint64_t size;

	/* A snapshot does not empty its ring, so the next one may repeat its records. */
	char snapshot_of[NOTES_WORD_SIZE]; /* the session; "" for any other file */
	uint64_t snapshot_end;		   /* as in records */
	uint64_t repeated_until;	   /* records up to then are in an earlier file; or 0 */
};

/* What a file has lost, by its records. */
struct file_losses {
	uint64_t records;	   /* LOST */
	uint64_t samples;	   /* LOST_SAMPLES with a time */
	uint64_t samples_in_total; /* LOST_SAMPLES without: perf's closing count of the same loss */
	uint64_t aux, truncated;
};

struct open_file {
	struct recording_file file; /* first, so that a recording_file is its open_file */
	struct recording *recording;
	const struct planned_file *plan;
	char *store, *kcore_directory;
	struct notes notes;
	size_t next_clock; /* index of the first pair in the notes that is still ahead */
	const struct perfdata_record *peeked;
	bool ended;
	struct file_losses losses;
	VECTOR(struct recorded_event *) events; /* by the file's own index */
	struct binary_index binaries;
	struct flat_map counter_values; /* each group member's last value, plus 1 */
	struct unwinder *unwinder;
	uint64_t records_read, bytes_reported;
};

struct recording {
	const struct reading_options *options;
	char *title;
	struct source_files sources;
	VECTOR(struct planned_file) plan;
	struct time_range passed_over; /* spans the named files that are outside the range */
	bool all_know_wall_clock;
	uint32_t aux_type;

	struct symbols *symbols;
	struct module_set *modules;
	uint64_t code_changes; /* grows when an address may mean something else in the same space */
	struct stack_maker *stacks;
	struct sample_merge *merge;
	struct progress *progress; /* NULL while none is shown */
	bool progress_hidden;

	struct recording_summary summary;
	uint64_t samples_filtered_out;
	uint64_t last_sequence; /* of the file that was opened last, in its session */
	struct event_entry *events_by_name;
	struct strings warnings;
};

/* On the clock that files are merged by. 0 when unknown. */
static inline uint64_t planned_file_start(const struct recording *recording,
					  const struct planned_file *planned)
{
	return recording->all_know_wall_clock ? planned->span.since : planned->span.first;
}

/* Looks at the header of each source, and fills in the plan, the events and `aux_type`. */
struct error *recording_plan(struct recording *recording) MUST_USE;
/* Opens a source's reader, under the name that it has now. */
struct error *source_open(const struct source_file *source, struct perfdata_reader **ret) MUST_USE;
/* The summary's event of that name, made if it is new. */
struct recorded_event *recording_event(struct recording *recording,
				       const struct perfdata_info *info,
				       const struct perfdata_event *event);
/* Takes the error, for the closing notes. */
void recording_warn(struct recording *recording, struct error *error);

static inline bool open_file_repeats(const struct open_file *open, uint64_t time)
{
	return time && time <= open->plan->repeated_until;
}

void sample_merge_free(struct sample_merge *merge);
