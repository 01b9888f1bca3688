/* Generic, raw and sysfs events, and which PMU of a hybrid CPU each one goes to. */
#include "common/base/text.h"
#include "common/host/aux_drivers.h"
#include "common/host/event_parser.h"
#include "common/host/tracepoints.h"
#include "common/perfdata/event_names.h"

#include <errno.h>

static bool is_hybrid(struct event_parser *parser)
{
	if (!parser->cores_loaded)
		pmus_load_cores(parser->host, &parser->cores);
	parser->cores_loaded = true;
	return parser->cores.count > 1;
}

/* NULL when the event belongs to a core that the parser leaves out. */
static struct event_spec *add_on_pmu(struct event_parser *parser, const struct pmu *pmu,
				     const char *name)
{
	bool one_kind_of_core = pmu->core && is_hybrid(parser);

	if (one_kind_of_core && parser->only_core && parser->only_core->type != pmu->type)
		return NULL;
	for (size_t i = 0; one_kind_of_core && i < MIN(parser->cores.count, 64); i++)
		if (parser->cores.items[i].type == pmu->type)
			parser->cores_used |= 1ULL << i;

	struct event_spec *event = event_parser_add(parser, EVENT_COUNTER, name, pmu->type);

	if (one_kind_of_core || !pmu->core)
		event->cpus = pmu->cpus;
	return event;
}

/* As perf shows it: "cpu_atom/cycles/u". */
static char *name_on_pmu(const struct pmu *pmu, const struct event_text *text)
{
	bool terms = text->terms && *text->terms;

	return xasprintf("%s/%s%s%s/%s", pmu->name, text->name, terms ? "," : "",
			 terms ? text->terms : "", text->modifiers);
}

/* Whether the kernel takes a PMU's type in the top half of a generic event's config. */
static bool takes_extended_types(struct event_parser *parser)
{
	VECTOR_EACH(pmu, &parser->cores) {
		struct perf_event_attr attr = {
			.type = PERF_TYPE_HARDWARE,
			.config = PERF_COUNT_HW_CPU_CYCLES | (uint64_t)pmu->type
								     << PERF_PMU_TYPE_SHIFT,
			.disabled = 1,
			.exclude_kernel = 1,
			.exclude_hv = 1,
			.exclude_guest = 1,
		};
		AUTO_CLOSE int fd = parser->host->open_event(&attr, 0, -1, -1, 0);

		/* A lack of privileges says nothing of the kernel, and the real open reports it. */
		if (fd < 0 && errno != EACCES && errno != EPERM)
			return false;
	}
	return true;
}

/* The name in events/ of the PMU's own form of a generic event, or NULL. */
static char *own_name(const struct pmu *pmu, const struct generic_event *generic)
{
	static const char *const arm_names[] = {
		[PERF_COUNT_HW_CPU_CYCLES] = "cpu_cycles",
		[PERF_COUNT_HW_INSTRUCTIONS] = "inst_retired",
		[PERF_COUNT_HW_CACHE_REFERENCES] = "l1d_cache",
		[PERF_COUNT_HW_CACHE_MISSES] = "l1d_cache_refill",
		[PERF_COUNT_HW_BRANCH_MISSES] = "br_mis_pred",
	};
	bool on_arm =
		generic->type == PERF_TYPE_HARDWARE && generic->config < ARRAY_SIZE(arm_names);
	const char *names[] = {generic->name, generic->alias,
			       on_arm ? arm_names[generic->config] : NULL};

	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		AUTO_FREE char *terms = names[i] ? pmu_alias(pmu, names[i]) : NULL;

		if (terms)
			return xstrdup(names[i]);
	}
	return NULL;
}

static struct error *set_generic(const struct pmu *pmu, const struct generic_event *generic,
				 bool extended, struct event_spec *event)
{
	AUTO_FREE char *alias = extended ? NULL : own_name(pmu, generic);

	if (alias)
		return event_apply_terms(pmu, alias, event);
	event->attr.type = generic->type;
	event->attr.config =
		generic->config | (extended ? (uint64_t)pmu->type << PERF_PMU_TYPE_SHIFT : 0);
	return NULL;
}

static bool every_core_has(const struct event_parser *parser, const struct generic_event *generic)
{
	VECTOR_EACH(pmu, &parser->cores) {
		AUTO_FREE char *alias = own_name(pmu, generic);

		if (!alias)
			return false;
	}
	return true;
}

/* A raw event comes here too, with the type PERF_TYPE_RAW. */
static struct error *add_generic(struct event_parser *parser, const struct event_text *text,
				 const struct generic_event *generic)
{
	bool raw = generic->type == PERF_TYPE_RAW;
	bool hybrid = generic->type != PERF_TYPE_SOFTWARE && is_hybrid(parser);
	bool extended = hybrid && !raw && takes_extended_types(parser);

	if (!hybrid || !(raw || extended || every_core_has(parser, generic))) {
		struct event_spec *event =
			event_parser_add(parser, EVENT_COUNTER, text->whole, generic->type);

		event->attr.config = generic->config;
		return event_apply_terms(NULL, text->terms, event);
	}
	VECTOR_EACH(pmu, &parser->cores) {
		AUTO_FREE char *name = name_on_pmu(pmu, text);
		struct event_spec *event = add_on_pmu(parser, pmu, name);

		if (!event)
			continue;
		if (raw)
			event->attr.config = generic->config;
		else
			TRY(set_generic(pmu, generic, extended, event));
		TRY(event_apply_terms(pmu, text->terms, event));
	}
	return NULL;
}

/* PMU/TERMS/, where a core PMU's first term may be a generic event. */
static struct error *add_with_terms(struct event_parser *parser, const struct pmu *pmu,
				    const struct event_text *text)
{
	struct event_spec *event = add_on_pmu(parser, pmu, text->whole);
	size_t length = strcspn(text->terms, ",");
	AUTO_FREE char *first = xstrndup(text->terms, length);
	AUTO_FREE char *alias = pmu_alias(pmu, first);
	struct generic_event generic;

	if (!event)
		return NULL;
	event->aux = aux_driver_by_pmu(pmu->name);
	if (event->aux) {
		event->kind = EVENT_AUX;
		event->aux->set_defaults(pmu, &event->attr);
		TRY(event_apply_terms(pmu, text->terms, event));
		return event->aux->check(pmu, &event->attr);
	}
	if (pmu->core && !alias && generic_event_find(first, &generic) &&
	    generic.type != PERF_TYPE_SOFTWARE) {
		TRY(set_generic(pmu, &generic, is_hybrid(parser) && takes_extended_types(parser),
				event));
		return event_apply_terms(pmu, text->terms + length + !!text->terms[length], event);
	}
	return event_apply_terms(pmu, text->terms, event);
}

static struct error *add_aliases(struct event_parser *parser, const struct event_text *text,
				 bool *found)
{
	AUTO_CLEAR(pmus_clear) struct pmus pmus = {0};
	VECTOR(const struct pmu *) owners = {0};
	struct error *error = NULL;

	pmus_load(parser->host, &pmus);
	VECTOR_EACH(pmu, &pmus) {
		AUTO_FREE char *alias = pmu_alias(pmu, text->name);

		if (alias)
			VECTOR_PUSH(&owners, pmu);
	}
	*found = owners.count;
	for (size_t i = 0; i < owners.count && !error; i++) {
		const struct pmu *pmu = owners.items[i];
		AUTO_FREE char *name = owners.count > 1 ? name_on_pmu(pmu, text) : NULL;
		AUTO_FREE char *terms =
			xasprintf("%s%s%s", text->name, text->terms && *text->terms ? "," : "",
				  text->terms ?: "");
		struct event_spec *event = add_on_pmu(parser, pmu, name ?: text->whole);

		error = event ? event_apply_terms(pmu, terms, event) : NULL;
	}
	VECTOR_CLEAR(&owners);
	return error;
}

static struct error *refuse_pmu(const struct pmu *pmu)
{
	static const char *const forms[][2] = {
		{"tracepoint", "SYSTEM:EVENT"},
		{"breakpoint", "mem:ADDRESS"},
		{"uprobe", "uprobe:PATH:SYMBOL"},
		{"kprobe", "kprobe:SYMBOL"},
	};
	static const char *const tracers[] = {"intel_bts", "hisi_ptt"};

	for (size_t i = 0; i < ARRAY_SIZE(forms); i++)
		if (text_equal(pmu->name, forms[i][0]))
			return event_error("Write such an event as %s.", forms[i][1]);
	for (size_t i = 0; i < ARRAY_SIZE(tracers); i++)
		if (text_after(pmu->name, tracers[i]))
			return error_new(ERROR_UNSUPPORTED, "tracerd can't record the trace of %s.",
					 pmu->name);
	return NULL;
}

/* As in perf, "arm_spe" stands for arm_spe_0. */
static struct error *load_named_pmu(const struct host *host, const char *name, struct pmu *ret)
{
	const struct aux_driver *driver = aux_driver_by_pmu(name);

	return driver && text_equal(name, driver->pmu) ? aux_driver_load_pmu(host, driver, ret)
						       : pmu_load(host, name, ret);
}

struct error *event_add_counter(struct event_parser *parser, const struct event_text *text,
				bool *found)
{
	struct generic_event generic = {.type = PERF_TYPE_RAW};

	*found = true;
	if (generic_event_find(text->name, &generic) ||
	    raw_event_parse(text->name, &generic.config))
		return add_generic(parser, text, &generic);
	if (text->terms) {
		AUTO_CLEAR(pmu_clear) struct pmu pmu = {0};
		AUTO(error_free)
		struct error *absent = load_named_pmu(parser->host, text->name, &pmu);

		if (!absent)
			return refuse_pmu(&pmu) ?: add_with_terms(parser, &pmu, text);
	}
	return add_aliases(parser, text, found);
}

static char *suggest(const struct host *host, const char *name)
{
	AUTO_CLEAR(strings_clear) struct strings names = {0};
	AUTO_CLEAR(pmus_clear) struct pmus pmus = {0};

	generic_event_names(&names);
	pmus_load(host, &pmus);
	VECTOR_EACH(pmu, &pmus) {
		const struct aux_driver *driver = aux_driver_by_pmu(pmu->name);

		if (text_equal(pmu->name, name) || (driver && text_equal(driver->pmu, name)))
			return xasprintf("%s//", name);
		pmu_list_aliases(pmu, &names);
	}

	const char *nearest = text_nearest(name, (const char *const *)names.items, names.count);

	return nearest ? xstrdup(nearest) : tracepoint_nearest(host, name);
}

struct error *event_unknown(const struct host *host, const struct event_text *text)
{
	const struct aux_driver *driver = aux_driver_by_pmu(text->name);
	AUTO_CLEAR(pmu_clear) struct pmu pmu = {0};
	AUTO(error_free) struct error *absent = load_named_pmu(host, text->name, &pmu);

	AUTO_FREE char *pmus = pmus_describe(host);

	if (absent && driver && text_equal(text->name, driver->pmu))
		return error_hint(
			error_new(ERROR_UNSUPPORTED, "This machine has no %s.", driver->title),
			"%s %s", driver->absent, pmus);

	AUTO_FREE char *nearest = suggest(host, text->name);

	if (absent && text->terms && !nearest)
		return MOVE(absent);

	struct error *error = event_error("No event has that name.");

	return nearest ? error_hint(error, "Did you mean '%s'?", nearest)
		       : error_hint(error, "%s 'tracectl events' lists their events.", pmus);
}
