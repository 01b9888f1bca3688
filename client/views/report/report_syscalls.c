#include "client/views/report/report_syscalls.h"

#include "client/recording/tracepoints.h"
#include "client/terminal/table.h"
#include "client/views/overview.h"
#include "common/base/text.h"
#include "common/base/units.h"

#include <inttypes.h>
#include <math.h>
#include <seccomp.h>

#define ENTER_EVENT "raw_syscalls:sys_enter"
#define EXIT_EVENT "raw_syscalls:sys_exit"
#define ERRNO_MAX 4095

/* Machines whose name in uname starts otherwise than libseccomp's. */
static const char *const architecture_aliases[][2] = {
	{"i386", "x86"}, {"i486", "x86"}, {"i586", "x86"},
	{"i686", "x86"}, {"armv", "arm"}, {"arm64", "aarch64"},
};

struct syscall {
	char *name;
	uint64_t enters, exits, errors;
	uint64_t timed, total, min, max; /* of the calls whose start and end were both seen */
	double mean, squares;		 /* Welford's running variance */
};

/* A thread's call that has not returned yet. */
struct pending_call {
	struct syscall *syscall;
	uint64_t start, start_wall;
	size_t file; /* its index */
};

struct syscall_summary {
	struct recording *recording;
	struct tracepoints *tracepoints;
	VECTOR(struct syscall *) all;
	struct flat_map by_number, pending_by_thread;
	bool has_enters;
};

static void syscall_summary_clear(struct syscall_summary *summary)
{
	VECTOR_EACH(syscall, &summary->all) {
		free((*syscall)->name);
		free(*syscall);
	}
	FLAT_MAP_EACH(slot, &summary->pending_by_thread)
		free(slot->pointer);
	VECTOR_CLEAR(&summary->all);
	flat_map_clear(&summary->by_number);
	flat_map_clear(&summary->pending_by_thread);
	tracepoints_free(summary->tracepoints);
}

static char *name_syscall(const char *machine, int64_t number)
{
	for (size_t i = 0; machine && i < ARRAY_SIZE(architecture_aliases); i++)
		if (text_after(machine, architecture_aliases[i][0]))
			machine = architecture_aliases[i][1];

	uint32_t token = machine ? seccomp_arch_resolve_name(machine) : seccomp_arch_native();
	char *name = token && number >= 0 && number <= INT32_MAX
			     ? seccomp_syscall_resolve_num_arch(token, (int)number)
			     : NULL;

	return name ?: xasprintf("syscall_%" PRId64, number);
}

static struct syscall *find_syscall(struct syscall_summary *summary,
				    const struct recorded_sample *sample, int64_t number)
{
	struct syscall *syscall = flat_map_get_pointer(&summary->by_number, (uint64_t)number);

	if (syscall)
		return syscall;
	syscall = NEW(struct syscall);
	syscall->name = name_syscall(sample->file->info->arch, number);
	flat_map_put_pointer(&summary->by_number, (uint64_t)number, syscall);
	VECTOR_PUSH(&summary->all, syscall);
	return syscall;
}

static struct pending_call *find_pending(struct syscall_summary *summary, int32_t tid)
{
	struct pending_call *call =
		flat_map_get_pointer(&summary->pending_by_thread, (uint32_t)tid);

	if (!call) {
		call = NEW(struct pending_call);
		flat_map_put_pointer(&summary->pending_by_thread, (uint32_t)tid, call);
	}
	return call;
}

static void add_duration(struct syscall *syscall, uint64_t duration)
{
	double distance = (double)duration - syscall->mean;

	syscall->min = syscall->timed++ ? MIN(syscall->min, duration) : duration;
	syscall->max = MAX(syscall->max, duration);
	syscall->total += duration;
	syscall->mean += distance / (double)syscall->timed;
	syscall->squares += distance * ((double)duration - syscall->mean);
}

/* Otherwise this may be the end of another call, which began while nothing was recorded. */
static bool was_recorded_throughout(const struct syscall_summary *summary,
				    const struct pending_call *call,
				    const struct recorded_sample *end)
{
	return end->data.origin.time >= call->start &&
	       !(end->file->index != call->file && end->file->planned->follows_break) &&
	       !summary_has_gap(recording_summary(summary->recording), call->start_wall, end->wall);
}

static void count_exit(struct syscall_summary *summary, const struct recorded_sample *sample,
		       int64_t number, int64_t result)
{
	struct pending_call *call = find_pending(summary, sample->data.origin.tid);
	struct syscall *entered = MOVE(call->syscall);
	/* rt_sigreturn leaves with the number -1, and with the interrupted code's registers. */
	struct syscall *syscall = number == -1 ? entered : find_syscall(summary, sample, number);

	if (!syscall)
		return;
	syscall->exits++;
	syscall->errors += number != -1 && result < 0 && result >= -ERRNO_MAX;
	if (syscall == entered && was_recorded_throughout(summary, call, sample))
		add_duration(syscall, sample->data.origin.time - call->start);
}

static void count_sample(struct syscall_summary *summary, const struct recorded_sample *sample)
{
	bool enters = text_after(sample->event->name, ENTER_EVENT);
	int64_t number, result;

	if (!enters && !text_after(sample->event->name, EXIT_EVENT))
		return;

	const struct tracepoint *fields = tracepoints_decode(summary->tracepoints, sample);

	if (!fields || !tracepoint_number(fields, "id", &number))
		return;
	if (enters) {
		struct pending_call *call = find_pending(summary, sample->data.origin.tid);

		*call = (struct pending_call){find_syscall(summary, sample, number),
					      sample->data.origin.time, sample->wall,
					      sample->file->index};
		call->syscall->enters++;
		summary->has_enters = true;
	} else if (tracepoint_number(fields, "ret", &result)) {
		count_exit(summary, sample, number, result);
	}
}

/* A new thread returns from a call that it never made, and exit_group never returns. */
static uint64_t count_calls(const struct syscall_summary *summary, const struct syscall *syscall)
{
	return summary->has_enters ? MAX(syscall->enters, syscall->errors) : syscall->exits;
}

static uint64_t deviation(const struct syscall *syscall)
{
	return syscall->timed > 1
		       ? (uint64_t)(sqrt(syscall->squares / (double)(syscall->timed - 1)) + 0.5)
		       : 0;
}

static int compare_syscalls(const void *left, const void *right)
{
	const struct syscall *a = *(struct syscall *const *)left,
			     *b = *(struct syscall *const *)right;

	if (a->total != b->total)
		return a->total > b->total ? -1 : 1;
	if (a->enters != b->enters)
		return a->enters > b->enters ? -1 : 1;
	return strcmp(a->name, b->name);
}

#define TIME_COUNT 5

struct syscall_times {
	uint64_t ns[TIME_COUNT];
};

static struct syscall_times times_of(const struct syscall *syscall)
{
	return (struct syscall_times){{syscall->total, syscall->min,
				       syscall->total / MAX(syscall->timed, 1), syscall->max,
				       deviation(syscall)}};
}

static void print_json(struct recording *recording, const struct syscall_summary *summary)
{
	static const char *const keys[TIME_COUNT] = {"total_ns", "min_ns", "avg_ns", "max_ns",
						     "stddev_ns"};
	AUTO(json_object_put) struct json_object *report = json_object_new_object();
	struct json_object *rows = json_object_new_array();

	overview_add_json(recording_summary(recording), NULL, report);
	json_set(report, "rows", rows);
	VECTOR_EACH(each, &summary->all) {
		const struct syscall *syscall = *each;

		if (!count_calls(summary, syscall))
			continue;

		struct json_object *row = json_object_new_object();

		json_set_text(row, "name", syscall->name);
		json_set_u64(row, "calls", count_calls(summary, syscall));
		json_set_u64(row, "errors", syscall->errors);
		for (size_t i = 0; i < TIME_COUNT; i++)
			json_set(row, keys[i],
				 syscall->timed ? json_object_new_uint64(times_of(syscall).ns[i])
						: NULL);
		json_object_array_add(rows, row);
	}
	terminal_print_json(report);
}

static void print_table(struct recording *recording, const struct syscall_summary *summary)
{
	static const struct table_column columns[] = {
		{"SYSCALL", false}, {"CALLS", true}, {"ERRORS", true}, {"TOTAL", true},
		{"MIN", true},	    {"MEAN", true},  {"MAX", true},    {"STDDEV", true},
	};
	AUTO(table_destroy) struct table *table = table_new(columns, ARRAY_SIZE(columns));

	VECTOR_EACH(each, &summary->all) {
		const struct syscall *syscall = *each;

		if (!count_calls(summary, syscall))
			continue;
		table_add(table, "%s", syscall->name);
		table_add(table, "%" PRIu64, count_calls(summary, syscall));
		table_add(table, "%" PRIu64, syscall->errors);
		if (syscall->errors)
			table_colour(table, COLOUR_RED);
		for (size_t i = 0; i < TIME_COUNT; i++)
			table_add(table, "%s",
				  syscall->timed ? duration_format(times_of(syscall).ns[i]).text
						 : "-");
	}
	terminal_page_result();
	overview_print(recording_summary(recording), NULL);
	table_print(table, stdout);
}

static struct error *check_events(struct recording *recording)
{
	VECTOR_EACH(event, &recording_summary(recording)->events)
		if (text_after((*event)->name, ENTER_EVENT) ||
		    text_after((*event)->name, EXIT_EVENT))
			return NULL;
	return error_hint(error_new(ERROR_FAILED, "The recording has no system-call events."),
			  "Record with -e " ENTER_EVENT " -e " EXIT_EVENT ".");
}

struct error *report_print_syscalls(struct recording *recording, bool json)
{
	AUTO_CLEAR(syscall_summary_clear)
	struct syscall_summary summary = {
		.recording = recording,
		.tracepoints = tracepoints_new(),
	};

	if (recording_file_count(recording))
		TRY(check_events(recording));
	for (;;) {
		const struct recorded_sample *sample;

		TRY(recording_next(recording, &sample));
		if (!sample)
			break;
		count_sample(&summary, sample);
	}
	recording_finish(recording);
	VECTOR_SORT(&summary.all, compare_syscalls);
	(json ? print_json : print_table)(recording, &summary);
	return NULL;
}
