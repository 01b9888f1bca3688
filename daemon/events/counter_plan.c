#include "daemon/events/counter_plan.h"

#include "common/host/counters.h"
#include "common/protocol/branch_filter.h"

#include <inttypes.h>

/* Where the kernel's limit starts. It lowers that by itself when samples take too long. */
#define USUAL_RATE_LIMIT 100000

static bool wants_branches(const struct session_options *options)
{
	return options->branch_any || options->branch_filter;
}

const char *counter_plan_default_event(const struct session_options *options)
{
	return wants_branches(options) ? "cycles" : DEFAULT_EVENT;
}

static bool warn_if_too_fast(struct event_plan *plan, const struct event_spec *spec)
{
	uint64_t limit = plan->features.limits.max_sample_rate;

	if (!spec->attr.freq || !limit || spec->attr.sample_freq <= limit)
		return false;
	VECTOR_PUSH(&plan->warnings,
		    xasprintf("%s is sampled at %" PRIu64 " Hz, not %" PRIu64
			      ", since kernel.perf_event_max_sample_rate has been lowered.",
			      spec->name, limit, (uint64_t)spec->attr.sample_freq));
	return true;
}

struct error *counter_plan_set_rate(struct event_plan *plan, struct event_spec *spec,
				    const struct session_options *options)
{
	struct perf_event_attr *attr = &spec->attr;
	uint64_t limit = plan->features.limits.max_sample_rate;

	if (attr->sample_period) {
		/* The event's own term stands. */
	} else if (spec->kind == EVENT_AUX || spec->kind == EVENT_SIDEBAND) {
		attr->sample_period = 1;
	} else if (options->period || spec->kind != EVENT_COUNTER) {
		attr->sample_period = MAX(options->period, 1);
	} else {
		attr->freq = 1;
		attr->sample_freq = options->frequency ? options->frequency : DEFAULT_FREQUENCY;
	}
	if (!attr->freq)
		return NULL;
	attr->sample_type |= PERF_SAMPLE_PERIOD;
	if (limit && attr->sample_freq > MAX(limit, USUAL_RATE_LIMIT))
		return error_hint(error_new(ERROR_INVALID_OPTION,
					    "%" PRIu64 " Hz is above the kernel's limit of %" PRIu64
					    " Hz.",
					    (uint64_t)attr->sample_freq, limit),
				  "Lower --frequency, or raise the sysctl "
				  "kernel.perf_event_max_sample_rate.");
	if (warn_if_too_fast(plan, spec))
		attr->sample_freq = limit;
	return NULL;
}

bool counter_plan_follow_rate_limit(struct event_plan *plan, const struct host *host)
{
	uint64_t limit = host_read_limits(host).max_sample_rate;
	bool lowered = false;

	if (limit >= plan->features.limits.max_sample_rate)
		return false;
	plan->features.limits.max_sample_rate = limit;
	VECTOR_EACH(spec, &plan->specs)
		lowered |= warn_if_too_fast(plan, spec);
	return lowered;
}

static struct error *request_branches(struct event_plan *plan,
				      const struct session_options *options)
{
	uint64_t filter = PERF_SAMPLE_BRANCH_ANY;
	bool any = false;

	if (options->branch_filter)
		TRY(branch_filter_parse(options->branch_filter, &filter));
	VECTOR_EACH(spec, &plan->specs) {
		if (!event_is_hardware(spec))
			continue;
		spec->attr.sample_type |= PERF_SAMPLE_BRANCH_STACK;
		spec->attr.branch_sample_type = filter;
		any = true;
	}
	return any ? NULL
		   : error_hint(error_new(ERROR_INVALID_OPTION,
					  "Only a hardware event has branch stacks."),
				"Add one, such as '-e cycles'.");
}

static bool is_page_fault(const struct event_spec *spec)
{
	uint64_t config = spec->attr.config;

	return spec->attr.type == PERF_TYPE_SOFTWARE &&
	       (config == PERF_COUNT_SW_PAGE_FAULTS || config == PERF_COUNT_SW_PAGE_FAULTS_MIN ||
		config == PERF_COUNT_SW_PAGE_FAULTS_MAJ);
}

/* Breakpoints, and traces that describe operations, tell their addresses without being asked. */
static struct error *request_accesses(struct event_plan *plan,
				      const struct session_options *options)
{
	uint64_t fields = (options->data ? PERF_SAMPLE_ADDR | PERF_SAMPLE_DATA_SRC : 0) |
			  (options->weight ? PERF_SAMPLE_WEIGHT : 0);
	bool any = false;

	VECTOR_EACH(spec, &plan->specs) {
		if (event_is_hardware(spec))
			spec->attr.sample_type |= fields;
		else if (is_page_fault(spec))
			spec->attr.sample_type |= fields & PERF_SAMPLE_ADDR;
		any |= spec->attr.sample_type & fields || spec->kind == EVENT_BREAKPOINT ||
		       spec->kind == EVENT_AUX;
	}
	return any ? NULL
		   : error_hint(error_new(ERROR_INVALID_OPTION, "None of these events has %s.",
					  options->data ? "data addresses" : "latencies"),
				"Add a precise hardware event, such as '-e mem-loads:P'%s.",
				options->data ? ", or '-e page-faults'" : "");
}

/* A group is on the PMU as a whole. A period in each sample would make a software event's 1. */
static void mark_turns(struct event_plan *plan)
{
	for (size_t first = 0, end; first < plan->specs.count; first = end) {
		bool hardware = event_is_hardware(&plan->specs.items[first]);

		for (end = first + 1;
		     end < plan->specs.count && plan->specs.items[end].follows_leader; end++)
			hardware |= event_is_hardware(&plan->specs.items[end]);
		for (size_t i = first; hardware && i < end; i++) {
			struct event_spec *spec = &plan->specs.items[i];

			plan->events[i].takes_turns = event_is_hardware(spec) || spec->attr.freq;
			if (plan->events[i].takes_turns)
				spec->attr.sample_type |= PERF_SAMPLE_PERIOD;
		}
		plan->has_counters |= hardware;
	}
	/* Older versions of perf read no file whose events differ in this. */
	VECTOR_EACH(spec, &plan->specs)
		spec->attr.read_format = plan->has_counters ? READ_FORMAT_TIMES : 0;
}

struct error *counter_plan_finish(struct event_plan *plan, const struct target *target)
{
	const struct session_options *options = target->options;

	if (wants_branches(options))
		TRY(request_branches(plan, options));
	if (options->data || options->weight)
		TRY(request_accesses(plan, options));
	mark_turns(plan);
	VECTOR_EACH(spec, &plan->specs)
		counter_fit(target->host, spec, target->kind != TARGET_TASKS);
	return NULL;
}
