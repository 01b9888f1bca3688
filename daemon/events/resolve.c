#include "daemon/events/resolve.h"

#include "common/base/text.h"
#include "common/probes/fetch.h"
#include "daemon/binaries/site_query.h"
#include "daemon/events/address_filter.h"
#include "daemon/events/function_lookup.h"
#include "daemon/events/syscall_events.h"

struct resolver {
	struct event_plan *plan;
	const struct target *target;
	struct catalog *catalog;
	struct strings warnings; /* about the present event */
};

static struct error *make_uprobe(struct resolver *resolver, const struct event_spec *spec,
				 struct probe **ret)
{
	AUTO_CLEAR(probe_sites_clear) struct probe_sites sites = {0};
	AUTO_CLEAR(strings_clear) struct strings values = {0};
	AUTO_CLOSE int fd = -1;
	struct function_query query = {.path = spec->probe_path, .name = spec->probe_symbol};
	struct fetch_request request = {&spec->probe_values, &sites, spec->probe_takes_arguments};
	uint64_t offset;

	TRY(target_open_file(resolver->target, resolver->catalog, spec->probe_path, &fd,
			     &query.pid));
	query.fd = fd;
	if (!spec->probe_is_usdt && text_to_u64(spec->probe_symbol, &offset))
		VECTOR_PUSH(&sites, (struct probe_site){.offset = offset});
	else
		TRY(catalog_find_sites(resolver->catalog, &query, spec->probe_is_usdt, &sites));
	TRY(fetch_compose(&request, &values, &resolver->warnings));
	TRY(probe_in_file(fd, ret));
	for (size_t i = 0; i < sites.count; i++)
		probe_add_point(*ret, sites.items[i].offset, sites.items[i].semaphore,
				values.items[i]);
	return NULL;
}

static struct error *make_kprobe(struct resolver *resolver, const struct event_spec *spec,
				 struct probe **ret)
{
	AUTO_CLEAR(strings_clear) struct strings values = {0};

	TRY(fetch_compose(&(struct fetch_request){.values = &spec->probe_values}, &values,
			  &resolver->warnings));
	return probe_in_kernel(spec->probe_symbol, values.items[0], ret);
}

struct error *planned_event_set_probe(struct planned_event *event, const struct host *host,
				      struct probe *probe)
{
	AUTO(probe_destroy) struct probe *old = event->probe;
	struct event_spec *spec = event->spec;

	event->probe = probe;
	/* A unit has come back, and the session's files already describe the event. */
	if (old && (probe_has_values(old) || probe_has_values(probe)))
		return probe_take_over(probe, old, spec->probe_on_return);
	if (spec->attr.inherit || probe_needs_definition(probe))
		TRY(probe_define(probe, host, spec->probe_on_return));
	if (probe_has_values(probe))
		probe_describe(probe, spec);
	return NULL;
}

static struct error *resolve(struct resolver *resolver, struct planned_event *event)
{
	const struct event_spec *spec = event->spec;
	struct probe *probe = NULL;

	if (spec->kind == EVENT_AUX && spec->filter && !event->filter)
		return address_filter_translate(event, resolver->target, resolver->catalog);
	if (spec->kind == EVENT_SYSCALL_MEMORY)
		return syscall_events_prepare(resolver->plan, event, resolver->target);
	if (!spec->probe_symbol)
		return NULL;
	TRY((spec->kind == EVENT_UPROBE ? make_uprobe : make_kprobe)(resolver, spec, &probe));
	return planned_event_set_probe(event, resolver->target->host, probe);
}

struct error *resolve_names(struct event_plan *plan, const struct target *target,
			    struct catalog *catalog)
{
	EVENT_PLAN_EACH(event, plan) {
		struct resolver resolver = {.plan = plan, .target = target, .catalog = catalog};
		struct error *error = resolve(&resolver, event);

		VECTOR_EACH(warning, &resolver.warnings)
			VECTOR_PUSH(&plan->warnings,
				    xasprintf("%s: %s", event->spec->name, *warning));
		strings_clear(&resolver.warnings);
		TRY(error_context(error, "%s", event->spec->name));
	}
	return NULL;
}
