#include "daemon/runtimes/builds.h"

#include "common/base/text.h"
#include "daemon/binaries/binary.h"
#include "daemon/binaries/binary_file.h"
#include "daemon/runtimes/frame_reader.h"

#include <xxhash.h>

#define KNOWN_MAX 1024
#define PLAIN_MAX 8192

struct known_build {
	struct runtime_build build;
	struct exports exports;
	const struct problem_reporter *reporter;
	char *path; /* printable */
	bool usable, reported;
};

void builds_clear(struct builds *builds)
{
	FLAT_MAP_EACH(slot, &builds->known) {
		struct known_build *known = slot->pointer;

		if (known->build.runtime->type->close_build)
			known->build.runtime->type->close_build(&known->build);
		exports_clear(&known->exports);
		free(known->path);
		free(known);
	}
	for (struct runtime *runtime = builds->runtimes; runtime < builds->runtimes + RUNTIME_COUNT;
	     runtime++)
		if (runtime->type && runtime->type->close)
			runtime->type->close(runtime);
	flat_map_clear(&builds->known);
	flat_map_clear(&builds->plain);
}

void runtime_build_report(struct runtime_build *build, struct error *error)
{
	struct known_build *known = (struct known_build *)build;

	if (known->reported) {
		error_free(error);
		return;
	}
	known->reported = true;
	known->reporter->report(known->reporter->context,
				error_context(error, "Can't name the functions of %s%s%s in %s",
					      build->runtime->type->name,
					      build->version[0] ? " " : "", build->version,
					      known->path));
}

struct runtime *builds_runtime(struct builds *builds, enum runtime_id id)
{
	struct runtime *runtime = &builds->runtimes[id];

	if (!runtime->type) {
		runtime->type = runtime_types[id];
		if (runtime->type->open)
			runtime->type->open(runtime);
	}
	return runtime;
}

static uint64_t key_of(const struct module *module)
{
	return XXH3_64bits(module->build_id.bytes, sizeof(module->build_id.bytes));
}

static struct error *read_exports(struct binary *binary, struct exports *ret)
{
	AUTO_CLEAR(buffer_clear) struct buffer prefixes = {0};
	AUTO_CLEAR(buffer_clear) struct buffer answer = {0};

	for (size_t i = 0; i < RUNTIME_COUNT; i++) {
		const struct runtime_type *type = runtime_types[i];

		buffer_add(&prefixes, type->marker, strlen(type->marker) + 1);
		for (const char *const *prefix = type->prefixes; prefix && *prefix; prefix++)
			buffer_add(&prefixes, *prefix, strlen(*prefix) + 1);
	}
	TRY(binary_inspect(binary, INSPECT_EXPORTS, &prefixes, &answer));
	exports_parse(&answer, ret);
	return NULL;
}

static struct error *open_build(struct builds *builds, struct runtime_build *build)
{
	struct runtime *runtime = build->runtime;

	if (runtime->type->open_build)
		TRY(runtime->type->open_build(build));
	if (runtime->type->bpf == BPF_UNUSED || !builds->reader)
		return NULL;

	const struct error *failure = frame_reader_load(builds->reader);

	runtime->reader = failure ? NULL : builds->reader;
	return failure && runtime->type->bpf == BPF_REQUIRED ? error_copy(failure) : NULL;
}

/* Takes the exports. */
static void add_build(struct builds *builds, const struct module *module, enum runtime_id id,
		      const struct exports *exports)
{
	struct known_build *known = NEW(struct known_build);

	*known = (struct known_build){
		.build = {.runtime = builds_runtime(builds, id), .exports = &known->exports},
		.exports = *exports,
		.reporter = &builds->reporter,
		.path = text_printable(module->path),
	};
	flat_map_put_pointer(&builds->known, key_of(module), known);

	struct error *error = open_build(builds, &known->build);

	known->usable = !error;
	if (error)
		runtime_build_report(&known->build, error);
}

void builds_examine(struct builds *builds, const struct module *module)
{
	uint64_t key = key_of(module);
	struct exports exports;

	if (module->kind != MODULE_FILE || !module->binding || !module->build_id.size ||
	    binary_is_jit(module->binding) || flat_map_get(&builds->plain, key) ||
	    flat_map_get(&builds->known, key) || builds->known.count == KNOWN_MAX)
		return;

	/* Whoever needs the file's unwind rules says that it can't be read. */
	AUTO(error_free) struct error *error = read_exports(module->binding, &exports);

	if (error)
		return;
	for (enum runtime_id id = 0; id < RUNTIME_COUNT; id++)
		if (exports_find(&exports, runtime_types[id]->marker)) {
			add_build(builds, module, id, &exports);
			return;
		}
	exports_clear(&exports);
	if (builds->plain.count == PLAIN_MAX)
		flat_map_clear(&builds->plain);
	flat_map_put(&builds->plain, key, true);
}

struct runtime_build *builds_find(const struct builds *builds, const struct module *module)
{
	struct known_build *known = flat_map_get_pointer(&builds->known, key_of(module));

	return known && known->usable ? &known->build : NULL;
}
