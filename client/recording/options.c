#include "client/recording/options.h"

#include "common/base/text.h"

#define EVENT_MODIFIERS "ukhIGHpPSDWeb"

const char *const frames_shown_names[] = {[SHOW_ALL] = "all",
					  [SHOW_LANGUAGE] = "language",
					  [SHOW_NATIVE] = "native",
					  [SHOW_FOLDED] = "folded",
					  NULL};

void reading_options_clear(struct reading_options *options)
{
	VECTOR_CLEAR(&options->pids);
	VECTOR_CLEAR(&options->tids);
	strings_clear(&options->comms);
	strings_clear(&options->events);
	strings_clear(&options->binaries);
	free(options->symfs);
	*options = (struct reading_options){0};
}

/* The kernel keeps only the start of a long name. */
static bool comms_contain(const struct strings *comms, const char *name)
{
	VECTOR_EACH(comm, comms)
		if (strncmp(*comm, name, TASK_NAME_SIZE - 1) == 0)
			return true;
	return false;
}

bool reading_options_take_task(const struct reading_options *options, const struct thread *thread,
			       int32_t cpu)
{
	if (options->has_cpus &&
	    !(cpu >= 0 && cpu < CPU_SET_LIMIT && cpu_set_has(&options->cpus, cpu)))
		return false;
	if (options->pids.count &&
	    !(thread && task_ids_contain(&options->pids, thread->process->pid)))
		return false;
	if (options->tids.count && !(thread && task_ids_contain(&options->tids, thread->tid)))
		return false;
	return !options->comms.count || (thread && comms_contain(&options->comms, thread->name));
}

/* Whether only terms or modifiers follow `wanted` at the start of the name. */
static bool starts_with_event(const char *name, const char *wanted)
{
	const char *rest = text_after(name, wanted);

	if (!rest)
		return false;
	if (*rest == ':')
		rest += 1 + strspn(rest + 1, EVENT_MODIFIERS);
	return *rest == '\0' || *rest == '/' || *rest == ',' || *rest == ' ';
}

bool event_name_matches(const char *name, const char *wanted)
{
	const char *inside = strchr(name, '/');

	return starts_with_event(name, wanted) || (inside && starts_with_event(inside + 1, wanted));
}

bool reading_options_take_event(const struct reading_options *options, const char *name)
{
	VECTOR_EACH(wanted, &options->events)
		if (event_name_matches(name, *wanted))
			return true;
	return !options->events.count;
}

bool reading_options_filter(const struct reading_options *options)
{
	return options->pids.count || options->tids.count || options->comms.count ||
	       options->events.count || options->has_cpus;
}
