#include "daemon/runtimes/v8/v8.h"

#include "daemon/runtimes/v8/js_frames.h"

#include <errno.h>

struct v8_session {
	struct v8_cache cache;
	uint64_t processes; /* how many it has seen */
};

struct v8_process {
	uint64_t serial;
};

static void open_session(struct runtime *runtime)
{
	runtime->state = NEW(struct v8_session);
}

static void close_session(struct runtime *runtime)
{
	struct v8_session *session = runtime->state;

	v8_cache_clear(&session->cache);
	free(session);
}

static struct error *open_build(struct runtime_build *build)
{
	if (architecture_native() != architecture_find("x86_64"))
		return error_new(ERROR_UNSUPPORTED, "Its frames are known only on x86-64.");
	build->state = NEW(struct v8_build);
	return v8_build_read(build, build->state);
}

static void close_build(struct runtime_build *build)
{
	free(build->state);
}

static void open_process(struct runtime_process *process)
{
	struct v8_session *session = process->build->runtime->state;
	const struct v8_build *build = process->build->state;
	struct v8_process *state = process->state = NEW(struct v8_process);

	state->serial = ++session->processes;
	runtime_process_set_capture(process, &build->layout, sizeof(build->layout));
	errno = process_memory_errno(runtime_process_memory(process));
	if (errno == EACCES || errno == EPERM)
		runtime_build_report(
			process->build,
			error_errno("Can't read the memory of process %d", process->pid));
}

static void close_process(struct runtime_process *process)
{
	free(process->state);
}

static void add_frames(const struct runtime_sample *sample)
{
	struct runtime_process *process = sample->process;
	struct v8_session *session = process->build->runtime->state;
	const struct v8_build *build = process->build->state;
	const struct v8_process *state = process->state;
	const struct v8_heap heap = {
		.memory = runtime_process_memory(process),
		.layout = &build->layout,
		.sizes = &build->sizes,
		.process_key = state->serial,
		.isolate_key = v8_key(state->serial, (uint32_t)sample->sample->origin.tid),
	};

	v8_cache_trim(&session->cache);
	js_frames_add(sample, &session->cache, &heap);
}

const struct runtime_type v8_runtime = {
	.name = "V8",
	.language = LANGUAGE_JAVASCRIPT,
	.marker = "v8dbg_HeapObjectTag",
	.prefixes = (const char *const[]){"v8dbg_", V8_VERSION_SYMBOL, NULL},
	.bpf = BPF_HELPS,
	.file_hint = "node",
	.open = open_session,
	.close = close_session,
	.open_build = open_build,
	.close_build = close_build,
	.open_process = open_process,
	.close_process = close_process,
	.add_frames = add_frames,
};
