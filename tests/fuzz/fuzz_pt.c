/* The whole Intel PT path. The input is CODE_SIZE bytes of machine code, then a perf.data file. */
#include "tests/fuzz/fuzz_trace.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	const struct trace_decoder *decoder = trace_format_find(AUXTRACE_INTEL_PT)->decoder;

	if (size < CODE_SIZE || !decoder || !freopen("/dev/null", "w", stdout))
		return 0;
	place_program(data);

	AUTO_CLOSE int fd = fuzz_file(data + CODE_SIZE, size - CODE_SIZE);

	list_packets(decoder, fd);
	read_flow(fd, data[CODE_SIZE - 1]);
	return 0;
}
