/*
 * A capture has the Python frames in their order. What is left to do here is to name them, and to
 * find for each the native frame of the evaluator that ran it.
 */
#include "daemon/runtimes/python/python.h"

#include "common/base/units.h"
#include "daemon/runtimes/frame_reader.h"
#include "daemon/runtimes/python/code_table.h"
#include "daemon/runtimes/python/layout.h"

#include <stdio.h>

#define EVALUATOR "_PyEval_EvalFrameDefault"
#define FIRST_WITH_ANCHORS 11
#define CALL_SITES_MAX 256
/* A build whose frames have never been found is reported after this many samples, and this long. */
#define MISSES_TO_REPORT 100
#define MISSING_TIME_TO_REPORT (2 * NS_PER_S)

struct python_build {
	size_t layout; /* index */
	const struct exported_symbol *evaluator;
	/* By the evaluator's calls so far: its frame's size, and the addresses that it returns to.
	 */
	uint64_t evaluator_frame_size;
	struct flat_map call_sites;

	bool ever_found;
	uint64_t misses, first_miss;
};

struct captured_stack {
	const struct python_entry *entries;
	size_t count;
};

/* The depths of a sample's native frames that are the evaluator's. */
struct evaluators {
	uint16_t depths[STACK_DEPTH_MAX];
	size_t count;
};

static void open_runtime(struct runtime *runtime)
{
	runtime->state = NEW(struct code_table);
}

static void close_runtime(struct runtime *runtime)
{
	code_table_clear(runtime->state);
	free(runtime->state);
}

static void define(struct runtime *runtime, struct cursor definition)
{
	if (code_table_define(runtime->state, definition) && runtime->reader)
		frame_reader_renew_keys(runtime->reader);
}

/* Py_Version came with 3.11. An older version is known by the functions that it added. */
static unsigned find_version(struct runtime_build *build, bool free_threaded)
{
	const struct exported_symbol *version = exports_find(build->exports, "Py_Version");
	unsigned major = version ? (uint8_t)(version->value >> 24) : 3;
	unsigned minor = version ? (uint8_t)(version->value >> 16)
			 : exports_find(build->exports, "Py_NewRef")	   ? 10
			 : exports_find(build->exports, "PyFrame_GetCode") ? 9
									   : 0;

	if (minor || version)
		snprintf(build->version, sizeof(build->version), "%u.%u%s", major, minor,
			 free_threaded ? "t" : "");
	return major == 3 ? minor : 0;
}

static struct error *open_build(struct runtime_build *build)
{
	struct python_build *python = build->state = NEW(struct python_build);
	bool free_threaded = exports_find(build->exports, "_Py_DecRefShared");
	unsigned minor = find_version(build, free_threaded);

	python->evaluator = exports_find(build->exports, EVALUATOR);
	for (; python->evaluator && python->layout < PYTHON_LAYOUT_COUNT; python->layout++)
		if (python_layouts[python->layout].minor == minor &&
		    !python_layouts[python->layout].header_extra == !free_threaded)
			return NULL;
	return error_new(ERROR_UNSUPPORTED,
			 "Its version is not one of 3.9 to 3.15, or free-threaded 3.14.");
}

static void close_build(struct runtime_build *build)
{
	struct python_build *python = build->state;

	flat_map_clear(&python->call_sites);
	free(python);
}

/*
 * The compiler moves the evaluator's rare paths into a part without a name. A frame is in that
 * part if it has the evaluator's size, and returns to a place that calls the evaluator.
 */
static bool is_evaluator(const struct runtime_sample *sample, size_t depth)
{
	struct python_build *python = sample->process->build->state;
	struct unwound_frame frame = unwinder_frame(sample->walk, depth);
	uint64_t offset =
		frame.ip - !frame.exact - sample->process->bias - python->evaluator->address;
	bool named = offset < python->evaluator->size;
	uint64_t size = frame.cfa - frame.sp;

	if (depth + 1 == unwinder_depth(sample->walk) ||
	    (!named && size != python->evaluator_frame_size))
		return named;

	uint64_t call_site = unwinder_frame(sample->walk, depth + 1).ip - sample->process->bias;

	if (named && !frame.exact && python->call_sites.count < CALL_SITES_MAX) {
		python->evaluator_frame_size = size;
		flat_map_put(&python->call_sites, call_site, true);
	}
	return named || flat_map_get(&python->call_sites, call_site);
}

/* With -X perf, each evaluator is called through a trampoline that is named after its function. */
static bool has_trampoline(const struct runtime_sample *sample, size_t depth)
{
	if (depth + 1 >= unwinder_depth(sample->walk))
		return false;

	const struct mapping *caller =
		address_space_find(sample->space, unwinder_frame(sample->walk, depth + 1).ip);

	return caller && caller->module->kind == MODULE_ANONYMOUS;
}

/* Adds the frames that ran in one native frame. */
static void add_run(const struct runtime_sample *sample, size_t depth,
		    const struct python_entry *entries, size_t count)
{
	struct code_table *codes = sample->process->build->runtime->state;

	for (size_t i = 0; i < count; i++) {
		struct language_frame frame = {0};

		if (entries[i].kind == PYTHON_FRAME)
			frame = code_table_frame(codes, entries[i].value, entries[i].instruction);
		frame.compiled = i + 1 == count && has_trampoline(sample, depth);
		runtime_add_frame(sample, depth, &frame);
	}
}

/* Marks the evaluators from `next` up to this depth, for which no frames were captured. */
static size_t add_unknown(const struct runtime_sample *sample, const struct evaluators *evaluators,
			  size_t next, size_t depth)
{
	const struct python_entry unknown = {.kind = PYTHON_UNKNOWN};

	for (; next < evaluators->count && evaluators->depths[next] < depth; next++)
		add_run(sample, evaluators->depths[next], &unknown, 1);
	return next;
}

/* The native frame from `depth` on that holds the address, or the walk's depth. */
static size_t find_holder(const struct runtime_sample *sample, size_t depth, uint64_t address)
{
	for (; depth < unwinder_depth(sample->walk); depth++) {
		struct unwound_frame frame = unwinder_frame(sample->walk, depth);

		if (frame.sp && address >= frame.sp && address < frame.cfa)
			break;
	}
	return depth;
}

/* From 3.11 an evaluator runs many frames, and something of theirs lies in its native frame. */
static void place_by_anchors(const struct runtime_sample *sample, struct captured_stack stack,
			     const struct evaluators *evaluators)
{
	size_t depth = 0, first = 0;
	/* An evaluator that is starting or ending has no frames. */
	size_t next = evaluators->count && evaluators->depths[0] == 0;

	for (size_t i = 0; i < stack.count; i++) {
		if (stack.entries[i].kind != PYTHON_ANCHOR)
			continue;

		size_t holder = find_holder(sample, depth, stack.entries[i].value);

		/* 3.15 ends each thread's chain with an entry frame that is on the heap. */
		if (i == first && holder == unwinder_depth(sample->walk))
			continue;
		depth = holder;
		next = add_unknown(sample, evaluators, next, depth);
		next += next < evaluators->count && evaluators->depths[next] == depth;
		add_run(sample, depth, stack.entries + first, i - first);
		first = i + 1;
	}
	while (first < stack.count && stack.entries[first].kind == PYTHON_ANCHOR)
		first++;
	/* The capture has ended early, within the next evaluator's frames. */
	if (first < stack.count)
		add_run(sample,
			next < evaluators->count ? evaluators->depths[next++]
						 : unwinder_depth(sample->walk),
			stack.entries + first, stack.count - first);
	add_unknown(sample, evaluators, next, SIZE_MAX);
}

/* Up to 3.10 each frame has an evaluator of its own. */
static void place_by_count(const struct runtime_sample *sample, struct captured_stack stack,
			   const struct evaluators *evaluators)
{
	size_t next = evaluators->count > stack.count && evaluators->depths[0] == 0, i = 0;

	for (; i < stack.count && next < evaluators->count; i++)
		add_run(sample, evaluators->depths[next++], stack.entries + i, 1);
	/* A generator's throw() links frames that no evaluator runs. */
	add_run(sample,
		sample->cut || !next ? unwinder_depth(sample->walk) : evaluators->depths[next - 1],
		stack.entries + i, stack.count - i);
	add_unknown(sample, evaluators, next, SIZE_MAX);
}

static void note_miss(const struct runtime_sample *sample)
{
	struct python_build *python = sample->process->build->state;
	uint64_t time = sample->sample->origin.time;

	if (!python->misses++)
		python->first_miss = time;
	if (!python->ever_found && python->misses >= MISSES_TO_REPORT &&
	    time >= python->first_miss + MISSING_TIME_TO_REPORT)
		runtime_build_report(
			sample->process->build,
			error_new(ERROR_UNSUPPORTED,
				  "Its frames are not where that version keeps them."));
}

static void add_frames(const struct runtime_sample *sample)
{
	struct python_build *python = sample->process->build->state;
	struct cursor capture = sample->capture;
	struct evaluators evaluators;

	if (!sample->captured)
		return;
	evaluators.count = 0;
	for (size_t depth = 0; depth < unwinder_depth(sample->walk); depth++)
		if (is_evaluator(sample, depth))
			evaluators.depths[evaluators.count++] = (uint16_t)depth;
	if (cursor_u64(&capture) != python->layout || capture.failed) {
		if (add_unknown(sample, &evaluators, 0, SIZE_MAX))
			note_miss(sample);
		return;
	}

	struct captured_stack stack = {(const struct python_entry *)capture.at,
				       capture.left / sizeof(struct python_entry)};

	python->ever_found = true;
	if (python_layouts[python->layout].minor >= FIRST_WITH_ANCHORS)
		place_by_anchors(sample, stack, &evaluators);
	else
		place_by_count(sample, stack, &evaluators);
}

const struct runtime_type cpython_runtime = {
	.name = "CPython",
	.language = LANGUAGE_PYTHON,
	.marker = "PyEval_EvalFrameEx",
	.prefixes = (const char *const[]){EVALUATOR, "Py_Version", "Py_NewRef", "PyFrame_GetCode",
					  "_Py_DecRefShared", NULL},
	.bpf = BPF_REQUIRED,
	.file_hint = "python",
	.open = open_runtime,
	.close = close_runtime,
	.open_build = open_build,
	.close_build = close_build,
	.define = define,
	.add_frames = add_frames,
};
