/* The daemon's side of scheduler.bpf.c. */
#include "common/base/units.h"
#include "daemon/bpf/object.h"
#include "daemon/runtimes/frame_reader.h"
#include "daemon/waits/reports.h"
#include "daemon/waits/sleeper.h"
#include "daemon/waits/sleeper_frames.h"
#include "daemon/waits/source.h"

#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

/* Half of the kernel's buffer, so that it never overflows and runs `scan` on a thread twice. */
#define SCAN_READ_SIZE (16 * KIB)

static const unsigned char program_bytes[] = {
#include "scheduler.bpf.bytes.h"
};

struct bpf_source {
	struct wait_source source;
	struct bpf_object *object;
	VECTOR(struct bpf_link *) links; /* the last is the iterator's */
	struct wait_control *control;
	struct sleeper_frames sleeper_frames;
	uint64_t missed; /* as last taken */

	/* From a scan to the end of its round. */
	VECTOR(struct wait) scanned;
	struct flat_map ended; /* by tid: when a scanned wait ended */
	struct buffer ended_stack;
};

static void drop_scanned(struct bpf_source *bpf)
{
	VECTOR_EACH(wait, &bpf->scanned)
		buffer_clear(&wait->stack);
	VECTOR_CLEAR(&bpf->scanned);
	flat_map_clear(&bpf->ended);
}

static void bpf_destroy(struct wait_source *source)
{
	struct bpf_source *bpf = (struct bpf_source *)source;

	sleeper_frames_clear(&bpf->sleeper_frames);
	VECTOR_EACH(link, &bpf->links)
		bpf_link__destroy(*link);
	VECTOR_CLEAR(&bpf->links);
	if (bpf->control)
		munmap(bpf->control, sizeof(*bpf->control));
	bpf_object__close(bpf->object);
	drop_scanned(bpf);
	buffer_clear(&bpf->ended_stack);
	free(bpf);
}

static void set_listed(struct wait_control *control, const struct target_threads *threads, bool on)
{
	VECTOR_EACH(thread, threads) {
		uint32_t bit = (uint32_t)thread->tid % TASK_IDS_MAX;
		uint64_t *word = &control->listed[bit / 64];

		*word = on ? *word | 1ULL << bit % 64 : 0;
	}
}

static struct error *run_iterator(const struct bpf_source *bpf, struct buffer *out)
{
	AUTO_CLOSE int fd = bpf_iter_create(bpf_link__fd(*VECTOR_LAST(&bpf->links)));

	while (fd >= 0) {
		ssize_t size = read(fd, buffer_reserve(out, SCAN_READ_SIZE), SCAN_READ_SIZE);

		if (size == 0)
			return NULL;
		if (size < 0 && errno != EAGAIN && errno != EINTR)
			break;
		out->size += (size_t)MAX(size, 0);
	}
	return error_errno("Can't list the waiting threads");
}

static struct wait_stack with_kernel_frames(struct wait_stack stack,
					    const struct kernel_stack *kernel)
{
	stack.kernel_frames = kernel->frames;
	stack.kernel_depth = MIN(kernel->depth, KERNEL_FRAMES_MAX);
	return stack;
}

static void read_scanned(struct bpf_source *bpf, struct cursor reports)
{
	const struct ledger *ledger = bpf->source.ledger;
	AUTO_CLEAR(sleeper_reader_clear)
	struct sleeper_reader reader = {.attr = &ledger->event->spec->attr};
	struct clock_pair now = kernel_features_clock_pair(&ledger->plan->features);
	uint64_t offset = now.time - now.monotonic;
	bool has_stacks = false;

	for (const struct open_wait_report *report;
	     (report = cursor_bytes(&reports, sizeof(*report)));) {
		const struct open_wait_stack *stack =
			report->has_stack ? cursor_bytes(&reports, sizeof(*stack)) : NULL;
		struct wait wait = {.pid = report->pid,
				    .tid = report->tid,
				    .cpu = (int32_t)report->cpu,
				    .cgroup = report->cgroup,
				    .state = report->state,
				    .since = report->since + offset,
				    .woken = report->woken ? report->woken + offset : 0};

		if (stack) {
			struct user_registers registers =
				stack->has_user_mode ? user_registers_of_saved(stack->registers)
						     : (struct user_registers){0};

			sleeper_compose(&reader, &wait.stack, wait.tid, &registers,
					with_kernel_frames((struct wait_stack){0}, &stack->kernel));
		}
		has_stacks |= stack != NULL;
		VECTOR_PUSH(&bpf->scanned, wait);
	}
	if (has_stacks)
		sleeper_frames_capture(&bpf->sleeper_frames);
}

static struct error *bpf_scan(struct wait_source *source, const struct wait_scan *scan)
{
	struct bpf_source *bpf = (struct bpf_source *)source;
	struct wait_control *control = bpf->control;
	AUTO_CLEAR(buffer_clear) struct buffer reports = {0};

	control->policy = source->policy;
	control->follow_forks = !source->target->options->tids.count;
	control->adopt_listed = scan->threads != NULL;
	control->disown_unlisted = scan->exhaustive;
	control->repeat_stacks = scan->afresh;
	if (scan->threads)
		set_listed(control, scan->threads, true);

	struct error *error = run_iterator(bpf, &reports);

	if (scan->threads)
		set_listed(control, scan->threads, false);
	drop_scanned(bpf);
	read_scanned(bpf, cursor_over(reports.data, reports.size));
	return error;
}

static void bpf_take(struct wait_source *source, const struct planned_event *event,
		     const struct perf_event_header *record)
{
	struct bpf_source *bpf = (struct bpf_source *)source;
	struct ended_wait_report report = {0};
	struct sample sample;

	/* A task that is born during the attach may inherit the event before it has its program. */
	if (record->type != PERF_RECORD_SAMPLE || !event->spec->wait_input->with_stacks ||
	    !sample_parse(&event->spec->attr, record, &sample))
		return;
	memcpy(&report, sample.raw.at, MIN(sample.raw.left, sizeof(report)));

	struct wait_stack stack = with_kernel_frames(
		wait_stack_of_sample(&event->spec->attr, &sample), &report.kernel);
	struct wait wait = {.pid = sample.origin.pid,
			    .tid = sample.origin.tid,
			    .cpu = (int32_t)report.cpu,
			    .cgroup = sample.cgroup,
			    .stack = bpf->ended_stack};
	/* The sample is taken a moment after the thread was picked, and the lengths end there. */
	uint64_t end = sample.origin.time;

	if (report.scanned)
		flat_map_put(&bpf->ended, (uint32_t)wait.tid, end);
	wait_sample_compose(&wait.stack, &source->ledger->event->spec->attr, &stack);
	ledger_write_ended(source->ledger, &wait, &report.lengths, end);
	bpf->ended_stack = wait.stack;
}

static size_t bpf_write_open(struct wait_source *source, uint64_t now)
{
	struct bpf_source *bpf = (struct bpf_source *)source;
	size_t count = bpf->scanned.count;

	VECTOR_EACH(wait, &bpf->scanned)
		if (flat_map_get(&bpf->ended, (uint32_t)wait->tid) < wait->since)
			ledger_write_open(source->ledger, wait, now);
	drop_scanned(bpf);
	return count;
}

/* Each report stands alone. */
static bool bpf_break_off(__attribute__((unused)) struct wait_source *source)
{
	return false;
}

static uint64_t bpf_take_missed(struct wait_source *source)
{
	struct bpf_source *bpf = (struct bpf_source *)source;
	uint64_t before = bpf->missed;

	bpf->missed = __atomic_load_n(&bpf->control->missed, __ATOMIC_RELAXED);
	return bpf->missed - before;
}

static struct bpf_program *program_named(const struct bpf_source *bpf, const char *name)
{
	return bpf_object__find_program_by_name(bpf->object, name);
}

static struct bpf_link *attach_resume(const struct bpf_source *bpf)
{
	const struct bpf_program *kprobe = program_named(bpf, "resume_at_kprobe");

	/* GCC gives the function the longer name. */
	return bpf_program__attach(program_named(bpf, "resume_at_tracepoint"))
		       ?: bpf_program__attach_kprobe(kprobe, false, "finish_task_switch.isra.0")
		       ?: bpf_program__attach_kprobe(kprobe, false, "finish_task_switch");
}

static struct error *attach_programs(struct bpf_source *bpf)
{
	static const char *const names[] = {"pick_next", "wake_up", "wake_up_new", "scan"};

	VECTOR_PUSH(&bpf->links, attach_resume(bpf));
	if (!*VECTOR_LAST(&bpf->links))
		return error_hint(error_errno("Can't attach BPF to the end of a context switch"),
				  "It needs Linux 6.16 or later, or else kprobes.");
	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		VECTOR_PUSH(&bpf->links, bpf_program__attach(program_named(bpf, names[i])));
		if (!*VECTOR_LAST(&bpf->links))
			return error_errno("Can't attach the BPF program '%s'", names[i]);
	}
	return NULL;
}

static struct error *load(struct bpf_source *bpf, struct frame_reader *reader)
{
	TRY(bpf_embedded_open("waits", program_bytes, sizeof(program_bytes), &bpf->object));
	frame_reader_share(reader, bpf->object);
	TRY(bpf_embedded_load(bpf->object));

	struct bpf_link *sleepers =
		reader ? bpf_program__attach(program_named(bpf, "capture_sleepers")) : NULL;

	if (sleepers) {
		VECTOR_PUSH(&bpf->links, sleepers);
		bpf->sleeper_frames.link_fd = bpf_link__fd(sleepers);
	}

	void *control = mmap(NULL, sizeof(*bpf->control), PROT_READ | PROT_WRITE, MAP_SHARED,
			     bpf_object__find_map_fd_by_name(bpf->object, "control"), 0);

	if (control == MAP_FAILED)
		return error_errno("Can't map the BPF program's settings");
	bpf->control = control;
	return attach_programs(bpf);
}

struct error *bpf_source_open(struct frame_reader *reader, struct wait_inputs *inputs,
			      struct wait_source **ret)
{
	struct bpf_source *bpf = NEW(struct bpf_source);
	struct error *error = load(bpf, reader);

	if (error) {
		bpf_destroy(&bpf->source);
		return error;
	}
	bpf->source = (struct wait_source){.scan = bpf_scan,
					   .take = bpf_take,
					   .write_open = bpf_write_open,
					   .break_off = bpf_break_off,
					   .take_missed = bpf_take_missed,
					   .destroy = bpf_destroy};
	wait_inputs_add_software(inputs, "context-switches", PERF_COUNT_SW_CONTEXT_SWITCHES)
		->program_fd = bpf_program__fd(program_named(bpf, "leave_cpu"));

	struct wait_input *output =
		wait_inputs_add_software(inputs, "bpf-output", PERF_COUNT_SW_BPF_OUTPUT);

	output->machine_wide = output->with_stacks = true;
	output->output_map_fd = bpf_object__find_map_fd_by_name(bpf->object, "outputs");
	output->spec.attr.sample_type = PERF_SAMPLE_RAW;
	/* The report has the kernel's frames, without those of the program that takes the sample.
	 */
	output->spec.attr.exclude_callchain_kernel = 1;
	*ret = &bpf->source;
	return NULL;
}
