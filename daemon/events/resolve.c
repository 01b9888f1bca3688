#include "daemon/events/resolve.h"

#include "common/base/text.h"
#include "daemon/events/address_filter.h"
#include "daemon/events/function_lookup.h"

/* SYMBOL, SYMBOL+OFFSET, or an offset in the file. */
static struct error *make_uprobe(const struct event_spec *spec, const struct target *target,
				 struct catalog *catalog, struct probe **ret)
{
	AUTO_CLEAR(found_function_clear) struct found_function place = FUNCTION_NOT_FOUND;
	AUTO_FREE char *symbol = xstrdup(spec->probe_symbol);
	char *plus = strrchr(symbol, '+');
	uint64_t offset = 0;
	int32_t pid;

	if (text_to_u64(symbol, &offset)) {
		TRY(target_open_file(target, spec->probe_path, &place.fd, &pid));
		return probe_in_file(place.fd, offset, ret);
	}
	if (plus && text_to_u64(plus + 1, &offset))
		*plus = '\0';
	TRY(function_lookup(target, catalog,
		       (struct function_query){
			       .path = spec->probe_path, .name = symbol, .inner_offset = offset},
		       &place));
	return probe_in_file(place.fd, place.function.offset + offset, ret);
}

static struct error *resolve(struct planned_event *event, const struct target *target,
			     struct catalog *catalog)
{
	const struct event_spec *spec = event->spec;
	struct probe *probe = NULL;

	if (spec->kind == EVENT_AUX && spec->filter)
		return event->filter ? NULL : address_filter_translate(event, target, catalog);
	if (!spec->probe_symbol)
		return NULL;
	TRY(spec->kind == EVENT_UPROBE ? make_uprobe(spec, target, catalog, &probe)
				       : probe_in_kernel(spec->probe_symbol, &probe));
	return planned_event_set_probe(event, target, probe);
}

struct error *resolve_names(struct event_plan *plan, const struct target *target,
			    struct catalog *catalog)
{
	EVENT_PLAN_EACH(event, plan)
		TRY(error_context(resolve(event, target, catalog), "%s", event->spec->name));
	return NULL;
}
