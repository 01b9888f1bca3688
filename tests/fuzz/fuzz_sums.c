/* The input as a digest from the cache and as a file's totals, past their checksums. */
#include "client/digest/player.h"
#include "client/digest/totals_player.h"
#include "client/recording/recording.h"
#include "common/base/word_hash.h"
#include "common/perfdata/compose.h"
#include "common/perfdata/writer.h"
#include "tests/fuzz/fuzz.h"

#include <xxhash.h>

#define FIELDS                                                                                     \
	(COMPOSED_SAMPLE_TYPE | PERF_SAMPLE_PERIOD | PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_CGROUP)

static const struct writer_event events[] = {
	{{PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_CPU_CLOCK, .sample_type = FIELDS},
	 .name = "cpu-clock"},
	{{PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_PAGE_FAULTS, .sample_type = FIELDS},
	 .name = "page-faults"},
	{{PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_BPF_OUTPUT,
	  .sample_type = FIELDS | PERF_SAMPLE_ADDR},
	 .name = WAIT_EVENT_NAME},
};

/* One of those events, without records. */
static int make_file(void)
{
	struct writer_config config = {events, ARRAY_SIZE(events), .session = "s", .sequence = 1,
				       .start = {1, 1, TOTALS_STEP}};
	AUTO(perfdata_writer_free) struct perfdata_writer *writer = NULL;
	int fd = fuzz_file(NULL, 0);

	if (perfdata_writer_open(fd, "input", &config, &writer) ||
	    perfdata_writer_finish(writer, "stop", &config.start, NULL))
		abort();
	return fd;
}

static size_t examine(__attribute__((unused)) void *context,
		      __attribute__((unused)) const struct recorded_sample *sample,
		      uint64_t *labels)
{
	*labels = 0;
	return SIZE_MAX;
}

static void add(__attribute__((unused)) void *context, const struct recorded_sample *sample)
{
	if (sample->wait.state > WAIT_RUNNABLE || !*sample->comm)
		abort();
}

static void play_digest(struct player *player, struct recording *recording, struct buffer *input)
{
	AUTO(recording_file_close) struct recording_file *file = NULL;

	if (recording_open_file(recording, 0, &file))
		abort();
	for (char *item = input->data; item < input->data + input->size;
	     item += digest_size_of(item))
		if (digest_kind_of(item) == DIGEST_GROUP)
			((struct digest_group *)item)->labels = HASH_WORDS(0, true, true);
	player_play_cached(player, file, cursor_over(input->data, input->size));
}

static void play_totals(struct player *player, struct file_context *context, struct buffer *input)
{
	AUTO(task_table_free) struct task_table *cgroups = task_table_new(context->code->modules);
	AUTO(recording_file_close) struct recording_file *file = NULL;
	uint64_t checksum =
		XXH3_64bits(input->data + sizeof(checksum), input->size - sizeof(checksum));
	struct totals_header header;
	struct cursor rest;

	memcpy(input->data, &checksum, sizeof(checksum));
	if (!totals_open(input, ARRAY_SIZE(events), &header, &rest))
		return;
	if (recording_file_open_unread(context, 0, &file))
		abort();
	totals_play(&player->loader, player->grouping, file, cgroups, rest);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static const struct reading_options options = {.no_download = true, .symfs = "/dev/null"};
	static const struct grouping grouping = {5 * TOTALS_STEP, .examine = examine, .add = add};

	if (size < sizeof(uint64_t))
		return 0;

	AUTO_CLOSE int fd = make_file();
	AUTO_CLEAR(buffer_clear) struct buffer input = {xmemdup(data, size), size, size};
	AUTO(code_tables_free) struct code_tables *code = code_tables_new(&options);
	AUTO(recording_free) struct recording *recording = NULL;
	AUTO_CLEAR(player_clear) struct player player;
	struct source_files files = {0};
	struct sample_filter filter;

	VECTOR_PUSH(&files, (struct source_file){.path = xasprintf("/proc/self/fd/%d", fd)});
	if (recording_open(&options, code, &files, &recording))
		abort();

	struct file_context *context = recording_begin_sampling(recording, &filter);

	player_init(&player, &grouping, code->symbols, filter);
	if (digest_is_valid(cursor_over(data, size), ARRAY_SIZE(events)))
		play_digest(&player, recording, &input);
	else
		play_totals(&player, context, &input);
	return 0;
}
