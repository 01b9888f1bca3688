#include "client/symbols/jit.h"

#include "client/symbols/input_file.h"

#include <inttypes.h>

/* A jitdump or a perf map, read when an address first needs it. */
struct jit_source {
	const struct module *module;
	uint64_t time; /* when it was announced */
	bool read;
	uint64_t clock_revision; /* that its times follow */
	struct jit_file file;
	struct jit_source *earlier; /* of the same pid */
};

struct jit_match {
	const struct jit_file *file;
	const struct code_version *version;
};

static void free_sources(struct flat_map *sources)
{
	FLAT_MAP_EACH(slot, sources)
		for (struct jit_source *source = slot->pointer, *earlier; source;
		     source = earlier) {
			earlier = source->earlier;
			jit_file_clear(&source->file);
			free(source);
		}
	flat_map_clear(sources);
}

void jit_clear(struct jit *jit)
{
	free_sources(&jit->dumps);
	free_sources(&jit->maps);
	jit_file_clear(&jit->ksymbols);
	jit_clock_clear(&jit->clock);
}

void jit_add_dump(struct jit *jit, int32_t pid, const struct module *module, uint64_t time)
{
	struct jit_source *last = flat_map_get_pointer(&jit->dumps, (uint32_t)pid), *source;

	if (last && last->module == module)
		return;
	source = NEW(struct jit_source);
	*source = (struct jit_source){.module = module, .time = time, .earlier = last};
	flat_map_put_pointer(&jit->dumps, (uint32_t)pid, source);
}

bool jit_add_ksymbol(struct jit *jit, const struct perf_event_header *record, uint64_t time)
{
	struct cursor body = record_body(record);
	struct jit_code code = {.start = cursor_u64(&body)};
	uint16_t flags;

	code.size = cursor_u32(&body);
	cursor_u16(&body); /* the type */
	flags = cursor_u16(&body);
	code.name = cursor_text(&body);
	if (body.failed)
		return false;
	if (flags & PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER) {
		jit_file_vacate(&jit->ksymbols, code.start, code.size, time);
	} else {
		strings_add(&jit->ksymbols.texts, code.name);
		code.name = *VECTOR_LAST(&jit->ksymbols.texts);
		jit_file_add(&jit->ksymbols, &code, time);
	}
	return true;
}

/* Returns the path that it read, for the caller to free, or NULL. */
static char *read_source(struct jit *jit, struct jit_source *source, enum store_item item,
			 const char *own_path)
{
	AUTO_FREE char *path = search_store_item(jit->search, &source->module->build_id, item);

	source->read = true;
	if (!path)
		path = xasprintf("%s%s", jit->search->symfs, own_path);
	return input_file_read(path, &source->file.contents) ? MOVE(path) : NULL;
}

static void warn_of_damage(const char *path, size_t offset)
{
	if (offset != SIZE_MAX)
		input_file_warn(path,
				"is cut short or damaged at byte %zu, so some JIT code has no name",
				offset);
}

static const struct jit_file *with_times(const struct jit *jit, struct jit_source *source)
{
	if (source->clock_revision != jit->clock.revision)
		jit_file_set_times(&source->file, &jit->clock, source->time);
	source->clock_revision = jit->clock.revision;
	return &source->file;
}

static void read_dump(struct jit *jit, struct jit_source *source)
{
	AUTO_FREE char *path = read_source(jit, source, STORE_JIT_DUMP, source->module->path);

	if (!path) {
		search_note_missing(jit->search, source->module->path, &(struct build_id){0}, NULL);
		return;
	}
	warn_of_damage(path, jitdump_parse(&source->file));
	if (source->file.codes.count && !jit_clock_knows(&jit->clock, source->file.counter_stamps))
		input_file_warn(path,
				"uses another clock than the recording, so code at a reused "
				"address may be misnamed%s",
				source->file.counter_stamps ? ""
							    : " (perf record -k mono avoids that)");
}

static const struct jit_file *dump_of(struct jit *jit, struct jit_source *source)
{
	if (!source->read)
		read_dump(jit, source);
	return with_times(jit, source);
}

static const struct jit_file *map_of(struct jit *jit, const struct code_address *at)
{
	const struct module *module = at->mapping->module;
	/* No module lies at an odd address. */
	uint64_t key = module->build_id.size ? (uintptr_t)module : (uint64_t)at->pid << 1 | 1;
	struct jit_source *source = flat_map_get_pointer(&jit->maps, key);

	if (!source) {
		AUTO_FREE char *own_path = xasprintf("/tmp/perf-%" PRId32 ".map", at->pid);
		AUTO_FREE char *path = NULL;

		source = NEW(struct jit_source);
		source->module = module;
		flat_map_put_pointer(&jit->maps, key, source);
		path = read_source(jit, source, STORE_JIT_MAP, own_path);
		if (path)
			warn_of_damage(path, perf_map_parse(&source->file));
	}
	return with_times(jit, source);
}

static uint64_t time_of(const struct code_address *at)
{
	return at->time ?: UINT64_MAX - 1;
}

static struct jit_match match_in(const struct jit_file *file, const struct code_address *at)
{
	return (struct jit_match){file,
				  code_history_find(&file->history, at->address, time_of(at))};
}

static struct jit_match match_in_dumps(struct jit *jit, const struct code_address *at)
{
	struct jit_source *source = flat_map_get_pointer(&jit->dumps, (uint32_t)at->pid);
	struct jit_match match = {0};

	for (; source && !match.version; source = source->earlier)
		if (source->time <= time_of(at) || !source->earlier)
			match = match_in(dump_of(jit, source), at);
	return match;
}

static struct site *locate_in(struct object *object, struct jit_code *code, uint64_t address)
{
	struct jit *jit = object->owner;
	struct site *site;
	uint64_t key;

	if (!code->first_key) {
		code->first_key = jit->next_key + 1;
		jit->next_key += code->size;
	}
	key = code->first_key + (address - code->start);
	site = object_find_site(object, key);
	if (!site) {
		const struct function *function =
			*code->name ? object_function(object, code->name)
				    : object_unnamed_function(object, code->start);

		site = object_add_site(
			object, key,
			(struct location){function, address, code->start, code->size, 0});
		site->version = code;
	}
	return site;
}

static struct site *locate_near(struct site *site, uint64_t address)
{
	struct jit_code *code = site->version;

	return address - code->start < code->size ? locate_in(site->object, code, address) : site;
}

static void find_source(struct site *site, struct source_places *out)
{
	VECTOR_PUSH(out, jitdump_find_line(site->version, site->public.address));
}

static struct cursor function_code(struct site *site)
{
	const struct jit_code *code = site->version;

	return cursor_over(code->bytes, code->bytes ? code->size : 0);
}

static unsigned machine(struct site *site)
{
	return ((const struct jit_code *)site->version)->machine;
}

static const struct object_kind named_kind = {locate_near, find_source, function_code, machine};
static const struct object_kind unnamed_kind = {0};

struct site *jit_locate_named(struct jit *jit, const struct code_address *at)
{
	struct jit_match match =
		at->kernel ? match_in(&jit->ksymbols, at) : match_in_dumps(jit, at);
	struct object **object = at->kernel ? &jit->kernel : &jit->named;
	struct code_object description = {
		.name = at->kernel ? "[kernel.jit]" : "[JIT]", .kernel = at->kernel, .jit = true};

	if (!match.version && !at->kernel && at->mapping)
		match = match_in(map_of(jit, at), at);
	if (!match.version)
		return NULL;
	if (!*object)
		*object = names_add_object(jit->names, &description, &named_kind, jit);
	return locate_in(*object, (struct jit_code *)match.version->code, at->address);
}

struct site *jit_locate(struct jit *jit, const struct code_address *at)
{
	struct site *site = jit_locate_named(jit, at);

	if (site)
		return site;
	if (!jit->unnamed)
		jit->unnamed = names_add_object(
			jit->names, &(struct code_object){.name = "[anon]", .jit = true},
			&unnamed_kind, NULL);
	return object_find_site(jit->unnamed, at->address)
		       ?: object_add_site(jit->unnamed, at->address,
					  (struct location){object_unnamed_function(jit->unnamed,
										    at->address),
							    at->address, at->address, 0, 0});
}

static uint64_t next_change_in(const struct jit_file *file, const struct code_address *at)
{
	return file ? code_history_next_change(&file->history, at->address, time_of(at))
		    : UINT64_MAX;
}

uint64_t jit_next_change(struct jit *jit, const struct code_address *at)
{
	uint64_t in_dump, in_map = UINT64_MAX;
	struct jit_match match;

	if (at->kernel) /* a KSYMBOL record may come at any time */
		return at->time + 1;
	match = match_in_dumps(jit, at);
	in_dump = next_change_in(match.file, at);
	if (!match.version && at->mapping)
		in_map = next_change_in(map_of(jit, at), at);
	return MIN(in_dump, in_map);
}

bool jit_bytes(struct jit *jit, const struct code_address *at, struct code_bytes *ret)
{
	struct jit_match match = match_in_dumps(jit, at);
	const struct jit_code *code;
	struct code_validity validity;

	if (!match.version)
		return false;
	code = match.version->code;
	validity = code_history_validity(&match.file->history, match.version, at->address,
					 time_of(at));
	*ret = (struct code_bytes){code->bytes + (validity.start - code->start), validity.start,
				   validity.end - validity.start, validity.from, validity.until};
	return true;
}
