/* Event syntax, against a made-up hybrid machine with Intel PT. */
#include "common/host/event.h"
#include "tests/fuzz/fuzz.h"
#include "tests/support/made_up_machine.h"

static struct host *host;

static void remove_machine(void)
{
	machine_destroy(host);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO_CLEAR(event_specs_clear) struct event_specs events = {0};
	AUTO_FREE char *text = fuzz_text(data, size);

	if (!host) {
		host = machine_new();
		machine_add_hybrid_cores(host);
		machine_add_intel_pt(host);
		atexit(remove_machine);
	}

	AUTO(error_free) struct error *error = event_parse(host, text, &events);

	if (!error == !events.count || (events.count && events.items[0].follows_leader))
		abort();
	return 0;
}
