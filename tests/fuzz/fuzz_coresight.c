/*
 * The whole CoreSight path. The input is CODE_SIZE bytes of A64 code, a byte of choices, a count of
 * words, that many words of AUXTRACE_INFO, and the trace.
 */
#include "tests/fuzz/fuzz_trace.h"

enum { IS_RAW = 1 << 3, PER_THREAD = 1 << 4, IS_TRUNCATED = 1 << 5 }; /* above the view */

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct cursor rest = cursor_over(data, size);
	const uint8_t *code = cursor_bytes(&rest, CODE_SIZE);
	uint8_t choices = cursor_u8(&rest);
	struct cursor info = cursor_slice(&rest, cursor_u8(&rest) * sizeof(uint64_t));

	if (rest.failed || !freopen("/dev/null", "w", stdout))
		return 0;
	place_program(code);

	AUTO_CLOSE int fd = aux_file(&(struct aux_input){
		.aux_type = AUXTRACE_CORESIGHT,
		.info = info,
		.data = rest,
		.cpu = choices & PER_THREAD ? -1 : 0,
		.flags = (choices & IS_RAW ? PERF_AUX_FLAG_CORESIGHT_FORMAT_RAW : 0) |
			 (choices & IS_TRUNCATED ? PERF_AUX_FLAG_TRUNCATED : 0),
	});

	read_flow(fd, choices);
	return 0;
}
