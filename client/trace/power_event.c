#include "client/trace/power_event.h"

const struct power_format *power_format_of(const struct power_event *event)
{
	static const struct power_format formats[] = {
		[POWER_MWAIT] = {"mwait", {"hints", "extensions"}},
		[POWER_ENTRY] = {"pwre", {"cstate", "sub_cstate", "hardware"}},
		[POWER_STOP] = {"exstop", {0}},
		[POWER_EXIT] = {"pwrx", {"last_cstate", "deepest_cstate", "wake_reason"}},
		[POWER_FREQUENCY] = {"cbr", {"ratio"}},
	};

	return &formats[event->kind];
}

void power_event_describe(const struct power_event *event, struct buffer *out)
{
	const struct power_format *format = power_format_of(event);

	buffer_add_text(out, format->name);
	for (size_t i = 0; i < POWER_FIELDS_MAX && format->fields[i]; i++)
		buffer_printf(out, " %s=%u", format->fields[i], event->values[i]);
}
