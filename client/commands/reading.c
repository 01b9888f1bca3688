#include "client/commands/reading.h"

#include "client/recording/file.h"
#include "common/base/text.h"
#include "common/base/units.h"

#include <sys/stat.h>

#define THREADS_MAX 1024

const struct verb_option reading_option_table[] = {
	{"since", 0, "TIME", "Leave out what came before this time"},
	{"until", 0, "TIME", "Leave out what came after this time"},
	{"pid", 'p', "PID,...", "Only these processes"},
	{"tid", 't', "TID,...", "Only these threads"},
	{"comm", 0, "NAME,...", "Only threads of these names"},
	{"cpu", 'C', "LIST", "Only these CPUs, such as 0,2-3"},
	{"event", 'e', "EVENT,...", "Only these events"},
	{"no-inline", 0, NULL, "Show no frames for inlined functions"},
	{"no-download", 0, NULL, "Don't ask debuginfod for missing files"},
	{"binaries", 0, "DIR", "Look for binaries here first; may be repeated"},
	{"symfs", 0, "DIR", "Look for binaries by their path below this directory"},
	{"threads", 'j', "COUNT", "Threads that decode Intel PT (default: one for each CPU)"},
	{0},
};

/* Appends the items of every value that the option was given. */
static void split_values(const struct invocation *invocation, const char *name, struct strings *out)
{
	AUTO_CLEAR(strings_clear) struct strings values = {0};

	invocation_texts(invocation, name, &values);
	VECTOR_EACH(value, &values)
		for (char *rest = *value, *item; (item = strsep(&rest, ","));)
			strings_add(out, item);
}

/* The commas among a PMU's terms, as in cpu/event=1,umask=2/, and in a filter part nothing. */
static void split_events(const char *text, struct strings *out)
{
	for (const char *end;; text = end + 1) {
		end = text + strcspn(text, ",:/ ");
		if (*end == '/')
			end = strchrnul(end + 1, '/');
		end += strcspn(end, ", ");
		if (*end == ' ')
			end += strlen(end);
		VECTOR_PUSH(out, xstrndup(text, (size_t)(end - text)));
		if (!*end)
			return;
	}
}

static void parse_events(const struct invocation *invocation, struct strings *out)
{
	AUTO_CLEAR(strings_clear) struct strings values = {0};

	invocation_texts(invocation, "event", &values);
	VECTOR_EACH(value, &values)
		split_events(*value, out);
}

static struct error *parse_ids(const struct invocation *invocation, const char *name,
			       struct task_ids *out)
{
	AUTO_CLEAR(strings_clear) struct strings items = {0};

	split_values(invocation, name, &items);
	VECTOR_EACH(item, &items) {
		uint64_t id;

		if (!text_to_u64(*item, &id) || id > INT32_MAX)
			return error_new(ERROR_USAGE, "--%s takes numbers, not '%s'.", name, *item);
		VECTOR_PUSH(out, (int32_t)id);
	}
	return NULL;
}

static struct error *parse_range(const struct invocation *invocation, struct time_range *range)
{
	const char *since = invocation_text(invocation, "since");
	const char *until = invocation_text(invocation, "until");
	uint64_t now = clock_now(CLOCK_REALTIME);

	if (since)
		TRY(error_context(time_range_set(range, RANGE_START, since, now), "--since"));
	if (until)
		TRY(error_context(time_range_set(range, RANGE_END, until, now), "--until"));
	return time_range_check(range);
}

static struct error *parse_cpus(const char *text, struct reading_options *options)
{
	struct error *error = text ? cpu_set_parse(text, &options->cpus) : NULL;

	options->has_cpus = text != NULL;
	if (error)
		error->kind = ERROR_USAGE;
	return error_context(error, "--cpu");
}

static struct error *check_directory(const char *option, const char *path)
{
	struct stat status;

	if (stat(path, &status) < 0)
		return error_errno("Can't use --%s %s", option, path);
	if (!S_ISDIR(status.st_mode))
		return error_new(ERROR_USAGE, "--%s takes a directory, and %s is none.", option,
				 path);
	return NULL;
}

struct error *reading_parse(const struct invocation *invocation, struct reading_options *ret)
{
	uint64_t threads = 0;

	TRY(parse_range(invocation, &ret->range));
	TRY(parse_ids(invocation, "pid", &ret->pids));
	TRY(parse_ids(invocation, "tid", &ret->tids));
	TRY(parse_cpus(invocation_text(invocation, "cpu"), ret));
	TRY(invocation_number(invocation, "threads", 1, THREADS_MAX, &threads));
	ret->threads = (unsigned)threads;

	/* A name may have a comma in it, so each value counts both whole and as a list. */
	invocation_texts(invocation, "comm", &ret->comms);
	split_values(invocation, "comm", &ret->comms);
	parse_events(invocation, &ret->events);

	ret->no_inline = invocation_has(invocation, "no-inline");
	ret->no_download = invocation_has(invocation, "no-download");
	ret->symfs = xstrdup(invocation_text(invocation, "symfs"));
	invocation_texts(invocation, "binaries", &ret->binaries);
	VECTOR_EACH(directory, &ret->binaries)
		TRY(check_directory("binaries", *directory));
	return ret->symfs ? check_directory("symfs", ret->symfs) : NULL;
}

struct error *reading_open(const struct invocation *invocation, struct reading_options *options,
			   struct recording **ret)
{
	TRY(reading_parse(invocation, options));
	return recording_open(options, &invocation->address, invocation->operands.items,
			      invocation->operands.count, ret);
}

/* Freeing every name and unwind rule is a twentieth of a short run, and only a leak check gains. */
void reading_close(struct recording *recording)
{
#ifdef __SANITIZE_ADDRESS__
	recording_free(recording);
#else
	recording_end_progress(recording);
#endif
}
