/* The reply of Events. */
#include "common/host/aux_drivers.h"
#include "common/host/counters.h"
#include "common/host/pmu.h"
#include "common/host/probe.h"
#include "common/host/tracepoints.h"
#include "common/perfdata/event_names.h"

static void add(struct json_object *events, const char *name, const char *kind,
		const char *description)
{
	struct json_object *event = json_object_new_object();

	json_set_text(event, "name", name);
	json_set_text(event, "kind", kind);
	json_set_text(event, "description", description);
	json_object_array_add(events, event);
}

static void add_generic(const struct host *host, struct json_object *events)
{
	AUTO_CLEAR(strings_clear) struct strings names = {0};
	AUTO_CLEAR(strings_clear) struct strings present = {0};

	counters_list_generic(host, &present);
	generic_event_names(&names);
	VECTOR_EACH(name, &names) {
		struct generic_event generic = {0};

		generic_event_find(*name, &generic);
		if (generic.type == PERF_TYPE_SOFTWARE)
			add(events, *name, "software", generic.description);
		else if (strings_contain(&present, *name))
			add(events, *name,
			    generic.type == PERF_TYPE_HARDWARE ? "hardware" : "cache",
			    generic.description);
	}
}

static void add_pmu(const struct pmu *pmu, struct json_object *events)
{
	AUTO_CLEAR(strings_clear) struct strings aliases = {0};
	const struct aux_driver *driver = aux_driver_by_pmu(pmu->name);

	if (driver) {
		AUTO_FREE char *name = xasprintf("%s//", pmu->name);

		add(events, name, "trace", driver->title);
	}
	pmu_list_aliases(pmu, &aliases);
	VECTOR_EACH(alias, &aliases) {
		AUTO_FREE char *name = xasprintf("%s/%s/", pmu->name, *alias);
		AUTO_FREE char *terms = pmu_alias(pmu, *alias);

		add(events, name, "pmu", terms);
	}
}

static void add_forms(const struct pmus *pmus, struct json_object *events)
{
	static const struct {
		const char *pmu, *form, *description;
	} forms[] = {
		{"breakpoint", "mem:ADDRESS[/LENGTH][:ACCESS]",
		 "An address is read, written or run"},
		{"uprobe", "uprobe:PATH:SYMBOL", "A program's function is called"},
		{"uprobe", "uretprobe:PATH:SYMBOL", "A program's function returns"},
		{"uprobe", "uprobe:PATH:FILE:LINE", "A program reaches a source line"},
		{"uprobe", "usdt:PATH:PROVIDER:NAME", "A USDT probe; 'events PATH' lists them"},
		{"kprobe", "kprobe:SYMBOL", "A kernel function is called"},
		{"kprobe", "kretprobe:SYMBOL", "A kernel function returns"},
	};

	for (size_t i = 0; i < ARRAY_SIZE(forms); i++)
		VECTOR_EACH(pmu, pmus)
			if (strcmp(pmu->name, forms[i].pmu) == 0)
				add(events, forms[i].form, forms[i].pmu, forms[i].description);
}

struct json_object *host_list_events(const struct host *host)
{
	AUTO_CLEAR(strings_clear) struct strings tracepoints = {0}, warnings = {0};
	AUTO_CLEAR(pmus_clear) struct pmus pmus = {0};
	AUTO_FREE char *tracefs = NULL;
	AUTO(error_free) struct error *no_tracefs = host_tracefs(host, &tracefs);
	struct json_object *reply = json_object_new_object(), *events = json_object_new_array();

	add_generic(host, events);
	pmus_load(host, &pmus);
	VECTOR_EACH(pmu, &pmus)
		add_pmu(pmu, events);
	add_forms(&pmus, events);
	if (no_tracefs)
		VECTOR_PUSH(&warnings, error_text(no_tracefs));
	else
		tracepoints_match(host, tracefs, "*", "*", &tracepoints);
	VECTOR_EACH(name, &tracepoints)
		add(events, *name, "tracepoint", NULL);
	json_set(reply, "events", events);
	json_set(reply, "warnings", json_texts(&warnings));
	return reply;
}
