#include "client/trace/merge.h"

#include "client/terminal/progress.h"
#include "client/trace/walker.h"

/*
 * A file ends at each buffer's last sync point, so the next one holds trace that is older than some
 * of its own: on a quiet CPU, several files older. This many are read together.
 */
#define OPEN_FILES_MAX 16
#define JOBS_AHEAD_PER_THREAD 4

struct piece_job {
	struct job job;
	struct merge *merge;
	struct decode_request request;
	struct piece piece;
	uint64_t start_time;
	struct steps steps;
	size_t taken; /* steps */
	bool submitted, reached;
	struct piece_job *next;
};

/* One buffer of one file. Its last job is read but not submitted, which tells when it starts. */
struct lane {
	struct trace_file *file;
	struct stream *stream;
	struct piece_job *first, *last;
	uint64_t time; /* of its next step, as far as is known */
	const struct traced_task *task;
	bool lost; /* its last step was an error */
};

struct open_file {
	struct trace_file *file;
	size_t lanes; /* that have steps left */
};

struct merge {
	const struct merge_request *request;
	struct site_cache **caches;	  /* one for each worker, made by it */
	VECTOR(struct open_file) files;	  /* oldest first */
	struct trace_file *waiting;	  /* the next file, whose end may yet be trimmed */
	size_t opened;			  /* files */
	VECTOR(struct lane *) lanes;	  /* a heap, earliest first */
	VECTOR(struct piece_job *) spare; /* kept for their memory */
	size_t ahead;			  /* jobs that are submitted and not reached */
	struct progress *progress;
};

static void run_job(struct job *job, unsigned worker)
{
	struct piece_job *self = (struct piece_job *)job;
	const struct merge_request *request = self->merge->request;
	struct site_cache **cache = &self->merge->caches[worker];

	if (!*cache)
		*cache = site_cache_new(request->blocks, recording_symbols(request->recording));
	request->decoder->decode(&self->request, *cache, &self->steps);
}

static struct error *read_ahead(struct merge *merge, struct lane *lane)
{
	if (!stream_has_more(lane->stream))
		return NULL;

	struct piece_job *job = merge->spare.count ? merge->spare.items[--merge->spare.count]
						   : NEW(struct piece_job);

	job->job.run = run_job;
	job->merge = merge;
	job->request = (struct decode_request){lane->file, &job->piece, lane->stream->cpu,
					       merge->request->detail};
	job->steps.count = job->taken = 0;
	job->submitted = job->reached = false;
	job->next = NULL;
	*(lane->first ? &lane->last->next : &lane->first) = job;
	lane->last = job;
	TRY(error_context(stream_read(lane->stream, lane->file->decoder, &job->piece), "%s",
			  lane->file->source->name));
	job->start_time = lane->file->decoder->start_time(lane->file, &job->piece);
	return NULL;
}

static struct error *submit_last(struct merge *merge, struct lane *lane)
{
	lane->last->submitted = true;
	merge->ahead++;
	pool_submit(merge->request->pool, &lane->last->job);
	return read_ahead(merge, lane);
}

static bool lane_before(const struct lane *a, uint64_t a_time, const struct lane *b,
			uint64_t b_time)
{
	if (a_time != b_time)
		return a_time < b_time;
	return a->file != b->file ? a->file->index < b->file->index : a->stream < b->stream;
}

/* Gives the other threads the pieces that will be needed soonest. */
static struct error *keep_busy(struct merge *merge)
{
	while (merge->ahead < JOBS_AHEAD_PER_THREAD * (pool_size(merge->request->pool) - 1)) {
		struct lane *soonest = NULL;

		VECTOR_EACH(entry, &merge->lanes) {
			struct lane *lane = *entry;

			if (!lane->last->submitted &&
			    (!soonest || lane_before(lane, lane->last->start_time, soonest,
						     soonest->last->start_time)))
				soonest = lane;
		}
		if (!soonest)
			break;
		TRY(submit_last(merge, soonest));
	}
	return NULL;
}

static bool heap_before(const struct merge *merge, size_t a, size_t b)
{
	struct lane *const *lanes = merge->lanes.items;

	return lane_before(lanes[a], lanes[a]->time, lanes[b], lanes[b]->time);
}

/* 0 for a leaf. */
static size_t heap_earlier_child(const struct merge *merge, size_t parent)
{
	size_t left = 2 * parent + 1;

	if (left >= merge->lanes.count)
		return 0;
	return left + (left + 1 < merge->lanes.count && heap_before(merge, left + 1, left));
}

static void heap_sink(struct merge *merge, size_t index)
{
	for (size_t child;
	     (child = heap_earlier_child(merge, index)) && heap_before(merge, child, index);
	     index = child) {
		struct lane *lane = merge->lanes.items[index];

		merge->lanes.items[index] = merge->lanes.items[child];
		merge->lanes.items[child] = lane;
	}
}

static struct error *add_lanes(struct merge *merge, struct trace_file *file)
{
	VECTOR_PUSH(&merge->files, (struct open_file){.file = file});
	merge->request->file_opened(merge->request->context, file);
	VECTOR_EACH(stream, &file->streams) {
		if (!stream_has_more(stream))
			continue;

		struct lane *lane = NEW(struct lane);

		*lane = (struct lane){.file = file, .stream = stream};
		VECTOR_PUSH(&merge->lanes, lane);
		VECTOR_LAST(&merge->files)->lanes++;
		TRY(read_ahead(merge, lane));
		lane->time = lane->first ? lane->first->start_time : 0;
	}
	for (size_t i = merge->lanes.count / 2; i-- > 0;)
		heap_sink(merge, i);
	return NULL;
}

static void close_finished_files(struct merge *merge)
{
	size_t kept = 0;

	VECTOR_EACH(open, &merge->files) {
		if (open->lanes)
			merge->files.items[kept++] = *open;
		else
			trace_file_close(open->file);
	}
	merge->files.count = kept;
}

static struct error *open_files(struct merge *merge)
{
	struct recording *recording = merge->request->recording;
	size_t total = recording_file_count(recording);

	close_finished_files(merge);
	while (merge->files.count < OPEN_FILES_MAX && (merge->waiting || merge->opened < total)) {
		AUTO(trace_file_close) struct trace_file *ready = MOVE(merge->waiting);

		if (merge->opened < total) {
			TRY(trace_file_open(recording, merge->opened++, merge->request->decoder,
					    &merge->waiting));
			TRY(trace_file_trim(merge->waiting, ready));
		}
		if (ready)
			TRY(add_lanes(merge, MOVE(ready)));
		close_finished_files(merge);
	}
	return NULL;
}

/* Gives the lane's steps for as long as no other lane has an earlier one. */
static void give_steps(struct merge *merge, struct lane *lane)
{
	struct piece_job *job = lane->first;
	size_t rival = heap_earlier_child(merge, 0);
	const struct lane *other = rival ? merge->lanes.items[rival] : NULL;
	uint64_t limit = other ? other->time - !lane_before(lane, 0, other, 0) : UINT64_MAX;
	const struct step *step = job->steps.items + job->taken;
	const struct step *end = job->steps.items + job->steps.count;
	struct run run = {.file = lane->file, .cpu = lane->stream->cpu};

	if (lane->file->setup.snapshot)
		run.snapshot = (uint64_t)lane->file->index << 32 | job->piece.stretch;
	limit = MAX(limit, lane->time);
	while (step < end && step->time <= limit) {
		if (step->kind == STEP_TASK) {
			if (!step->tentative || !lane->task || lane->lost)
				lane->task = step->task;
			step++;
			continue;
		}
		run.task = lane->task;
		run.steps = step;
		while (step < end && step->time <= limit && step->kind != STEP_TASK)
			step++;
		run.count = (size_t)(step - run.steps);
		lane->lost = step[-1].kind == STEP_ERROR;
		merge->request->visit(merge->request->context, &run);
	}
	job->taken = (size_t)(step - job->steps.items);
}

static struct error *remove_first_lane(struct merge *merge)
{
	struct lane *lane = merge->lanes.items[0];

	VECTOR_EACH(open, &merge->files)
		open->lanes -= open->file == lane->file;
	VECTOR_SWAP_REMOVE(&merge->lanes, 0);
	free(lane);
	heap_sink(merge, 0);
	return open_files(merge);
}

static struct error *advance(struct merge *merge)
{
	struct lane *lane = merge->lanes.items[0];
	struct piece_job *job = lane->first;

	if (!job->reached) {
		if (!job->submitted)
			TRY(submit_last(merge, lane));
		job->reached = true;
		merge->ahead--;
		TRY(keep_busy(merge));
		pool_wait(merge->request->pool, &job->job);
		lane->lost |= job->piece.first;
		if (merge->progress)
			progress_advance(merge->progress, job->piece.size);
	}
	give_steps(merge, lane);
	if (job->taken < job->steps.count) {
		lane->time = job->steps.items[job->taken].time;
	} else {
		lane->first = job->next;
		VECTOR_PUSH(&merge->spare, job);
		if (!lane->first)
			return remove_first_lane(merge);
		lane->time = lane->first->start_time;
	}
	heap_sink(merge, 0);
	return NULL;
}

static void merge_clear(struct merge *merge)
{
	VECTOR_EACH(lane, &merge->lanes) {
		for (struct piece_job *job = (*lane)->first; job; job = job->next) {
			if (job->submitted)
				pool_wait(merge->request->pool, &job->job);
			VECTOR_PUSH(&merge->spare, job);
		}
		free(*lane);
	}
	VECTOR_EACH(job, &merge->spare) {
		buffer_clear(&(*job)->piece.bytes);
		VECTOR_CLEAR(&(*job)->steps);
		free(*job);
	}
	VECTOR_EACH(open, &merge->files)
		trace_file_close(open->file);
	if (merge->waiting)
		trace_file_close(merge->waiting);
	for (unsigned i = 0; i < pool_size(merge->request->pool); i++)
		site_cache_free(merge->caches[i]);
	if (merge->progress)
		progress_end(merge->progress);
	VECTOR_CLEAR(&merge->lanes);
	VECTOR_CLEAR(&merge->spare);
	VECTOR_CLEAR(&merge->files);
	free(merge->caches);
}

/* 0 while some files are still to be opened. */
static uint64_t total_size(const struct merge *merge)
{
	uint64_t size = 0;

	VECTOR_EACH(lane, &merge->lanes)
		size += stream_size((*lane)->stream);
	return merge->waiting ? 0 : size;
}

struct error *merge_runs(const struct merge_request *request)
{
	AUTO_CLEAR(merge_clear)
	struct merge merge = {.request = request,
			      .caches = xcalloc(pool_size(request->pool), sizeof(*merge.caches))};

	recording_hide_progress(request->recording);
	TRY(open_files(&merge));
	if (request->show_progress)
		merge.progress = progress_begin("Decoding", total_size(&merge));
	while (merge.lanes.count)
		TRY(advance(&merge));
	return NULL;
}
