/* Arm SPE: the input is one buffer's bytes, as the daemon searches them and as they are read. */
#include "tests/fuzz/fuzz_trace.h"

#include "common/host/arm_spe.h"

static size_t count_samples(int fd)
{
	AUTO_FREE char *path = xasprintf("/proc/self/fd/%d", fd);
	struct selection_options options = {.sources = {&path, 1, 1},
					    .reading = {.no_download = true, .threads = 1}};
	AUTO(code_tables_free) struct code_tables *code = code_tables_new(&options.reading);
	AUTO_CLEAR(selection_clear) struct selection selection = {0};
	const struct recorded_sample *sample;
	size_t count = 0;

	if (selection_open(&options, code, &selection))
		abort();
	for (;; count++) {
		if (recording_next(selection.recording, &sample))
			abort();
		if (!sample)
			return count;
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static const uint64_t info[] = {8, 1};
	struct aux_sync sync;

	if (!freopen("/dev/null", "w", stdout))
		return 0;

	AUTO_CLOSE int fd = aux_file(&(struct aux_input){.aux_type = AUXTRACE_ARM_SPE,
							 .info = cursor_over(info, sizeof(info)),
							 .data = cursor_over(data, size),
							 .cpu = size % 2 ? -1 : 0});
	size_t samples = count_samples(fd);

	list_packets(trace_format_find(AUXTRACE_ARM_SPE)->decoder, fd);
	/* Whatever precedes a whole record, the reader finds at least one. */
	if (arm_spe_driver.find_first_sync(data, size, &sync) && (sync.end > size || !samples))
		abort();
	return 0;
}
