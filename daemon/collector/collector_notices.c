#include "daemon/collector/collector_notices.h"

#include "common/base/units.h"

#include <errno.h>

#define WARNINGS_MOST 16

void collector_post(const struct collector *collector, struct notice notice)
{
	notifier_post(&collector->config.notifier, notice);
}

void collector_warn(struct collector *collector, struct error *error)
{
	if (!error)
		return;
	if (collector->warnings.count >= WARNINGS_MOST ||
	    strings_contain(&collector->warnings, error->message)) {
		error_free(error);
		return;
	}
	strings_add(&collector->warnings, error->message);
	collector_post(collector, (struct notice){.kind = NOTICE_WARNING, .error = error});
}

void collector_pass_on_warnings(struct collector *collector, struct event_plan *plan)
{
	VECTOR_EACH(text, &plan->warnings)
		collector_warn(collector, error_new(ERROR_FAILED, "%s", *text));
	strings_clear(&plan->warnings);
}

/* A server's work is often done by children that it started long ago. */
void collector_warn_of_existing_children(struct collector *collector)
{
	size_t count = target_count_existing_children(collector->target);

	if (count)
		collector_warn(collector,
			       error_hint(error_new(ERROR_FAILED,
						    "The target already has %zu child process%s, "
						    "and only later ones are traced.",
						    count, count == 1 ? "" : "es"),
					  "Add --children, or use --cgroup or --unit."));
}

/* With none running, the session's state says so. With some, a misspelt name would go unseen. */
void collector_warn_of_absent_units(struct collector *collector)
{
	if (target_is_present(collector->target))
		VECTOR_EACH(cgroup, &collector->target->cgroups)
			if (!cgroup->path)
				collector_warn(collector,
					       error_new(ERROR_FAILED,
							 "%s was not running at the start. It is "
							 "traced whenever it runs.",
							 cgroup->unit));
}

uint64_t collector_count_losses(const struct session_totals *totals)
{
	return totals->lost + totals->lost_sideband + totals->aux_lost;
}

void collector_recover_from_shortage(struct collector *collector)
{
	if (!collector->shortage)
		return;
	collector->copier.sideband_lost = collector->set->task_identities_unknown = true;
	errno = collector->shortage->number;
	collector_warn(collector, error_errno("Some tasks may lack their names for a while"));
	error_free(MOVE(collector->shortage));
}

void collector_notice_losses(struct collector *collector, uint64_t now)
{
	uint64_t losses = collector_count_losses(collector->config.totals);

	collector_pass_on_warnings(collector, collector->plan);
	if (collector->copier.throttled)
		collector_warn(
			collector,
			error_hint(error_new(ERROR_FAILED,
					     "The kernel held samples back, since they came "
					     "faster than kernel.perf_event_max_sample_rate."),
				   "Lower --frequency, or raise --period."));
	collector->copier.throttled = false;
	if (collector->set->trace_blocked)
		collector_warn(
			collector,
			error_hint(error_new(ERROR_FAILED,
					     "The trace has gaps, since this CPU can't trace "
					     "while a virtual machine exists."),
				   "Stop the machine's KVM guests."));
	collector->set->trace_blocked = false;
	if (collector->waits)
		collector_warn(collector, waits_take_warning(collector->waits));
	if (collector->target->escaped && !collector->escape_noticed)
		collector_warn(collector,
			       error_hint(error_new(ERROR_FAILED,
						    "A process ran a set-user-ID or set-group-ID "
						    "program, so the kernel stopped tracing it."),
					  "Record its cgroup, or start it as that user."));
	collector->escape_noticed = collector->target->escaped;
	if (losses == collector->losses_noticed || now < collector->next_loss_notice)
		return;
	collector->losses_noticed = losses;
	collector->next_loss_notice = now + NS_PER_S;
	collector_post(collector, (struct notice){.kind = NOTICE_LOSS});
}
