/* A request to `view`: its Host header, a newline, and its target. */
#include "client/views/web/request.h"
#include "common/base/text.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static const struct web_gate gate = {"127.0.0.1:8080", "/secret/"};
	AUTO_FREE char *text = fuzz_text(data, size);
	AUTO_CLEAR(web_request_clear) struct web_request request = {0};
	char *target = text;
	const char *host = strsep(&target, "\n");

	if (!target)
		return 0;

	const char *rest = web_gate_admit(&gate, host, target);

	if (rest != (text_equal(host, gate.host) ? text_after(target, gate.prefix) : NULL))
		abort();

	AUTO(error_free) struct error *error = rest ? web_request_parse(rest, &request) : NULL;

	if (error ? error->kind != ERROR_USAGE
		  : request.frames > SHOW_FOLDED ||
			    (request.resource == WEB_LISTING && !request.function))
		abort();
	return 0;
}
