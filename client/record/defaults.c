#include "client/record/defaults.h"

#include "common/base/text.h"
#include "common/host/address_filter_syntax.h"
#include "common/host/aux_drivers.h"
#include "common/host/limits.h"

#define FREQUENCY 999

static struct error *set_frequency(struct session_options *options)
{
	AUTO(host_destroy) struct host *host = host_new(NULL);
	/* The kernel lowers its limit by itself on a machine where samples are slow. */
	uint64_t rate = MIN(FREQUENCY, host_read_limits(host).max_sample_rate);
	AUTO_FREE char *text = xasprintf("%ju", (uintmax_t)rate);

	return session_options_set(options, "frequency", text);
}

struct error *record_set_defaults(struct session_options *options)
{
	static const char *const limits[] = {"rotate-size", "rotate-every", "keep-size", "keep-for",
					     "keep-files"};
	static const char hint[] = "For several files, use 'tracectl start'.";
	bool can_end =
		options->pids.count || options->tids.count || session_options_have_cgroups(options);

	for (size_t i = 0; i < ARRAY_SIZE(limits); i++) {
		if (session_options_given(options, limits[i]))
			return error_hint(error_new(ERROR_USAGE,
						    "record writes one file, so it takes no --%s.",
						    limits[i]),
					  hint);
		TRY(session_options_set(options, limits[i], "none"));
	}
	if (options->trigger_count > 1)
		return error_hint(error_new(ERROR_USAGE, "record stops at the first trigger."),
				  hint);
	if (!options->frequency && !options->period)
		TRY(set_frequency(options));
	if (!options->triggers.count)
		return NULL;
	/* A ring with triggers is not saved when its target ends, unless that is a trigger too. */
	if (options->mode == MODE_RING && can_end)
		TRY(session_options_set(options, "trigger", "exit"));
	return session_options_set(options, "trigger-count", "1");
}

static char *name_in_trigger(const char *trigger, const char *path)
{
	const char *symbol = text_after(trigger, "function:") ?: text_after(trigger, "slow:");

	if (!symbol || symbol[strcspn(symbol, "/:")] == '/' || text_after(symbol, "usdt:/"))
		return NULL;
	return xasprintf("%.*s%s:%s", (int)(symbol - trigger), trigger, path, symbol);
}

/* Without a file, a filter is about the kernel; that stands if only the kernel is traced. */
static char *name_in_event(const char *event, const char *path)
{
	const char *at = strstr(event, " if ");
	const struct aux_driver *driver;
	struct buffer text = {0};
	bool traces = false;

	for (size_t i = 0; (driver = aux_driver_at(i)); i++)
		traces |= strstr(event, driver->pmu) != NULL;
	if (!traces || !at || strstr(event, "/k if "))
		return NULL;
	buffer_add(&text, event, (size_t)(at - event));
	while (*at) {
		if (!text.size || !strchr(" ,", at[-1]) || !address_filter_starts(at)) {
			buffer_add_char(&text, *at++);
			continue;
		}

		size_t length = MIN(address_filter_length(at), strcspn(at, "}"));
		const char *start = strchr(at, ' ') + strspn(strchr(at, ' '), " ");

		buffer_add(&text, at, length);
		if (!memchr(at, '@', length) && !text_after(start, "0xffff"))
			buffer_printf(&text, " @ %s", path);
		at += length;
	}
	return buffer_take(&text);
}

static bool rewrite(struct strings *texts, char *(*name_in)(const char *, const char *),
		    const char *path)
{
	bool changed = false;

	VECTOR_EACH(text, texts) {
		char *named = name_in(*text, path);

		if (named) {
			changed |= !text_equal(named, *text);
			free(*text);
			*text = named;
		}
	}
	return changed;
}

bool record_name_program(struct session_options *options, const char *path)
{
	bool in_triggers = rewrite(&options->triggers, name_in_trigger, path);

	return rewrite(&options->events, name_in_event, path) || in_triggers;
}
