/*
 * Protocol buffers that follow one another merge into one, so each string, function, location and
 * sample goes out as a Profile of its own as soon as it is known.
 */
#include "client/views/export/pprof.h"

#include "client/symbols/symbols.h"
#include "client/views/export/gzip_writer.h"
#include "client/views/export/pprof.pb-c.h"
#include "client/views/export/stack_tree.h"
#include "common/base/text.h"

/* Of the location and the function that stand for the missing root of a stack. */
#define TRUNCATED_ID 1

struct pprof_writer {
	const struct weighted_profile *weighted;
	struct gzip_writer *gzip;
	struct buffer packed;
	struct flat_map strings; /* the address of a text that outlives the writer -> its index */
	struct flat_map functions, locations, mappings; /* each to its id */
	struct flat_map columns;			/* an event -> its place among the values */
	VECTOR(const struct code_object *) objects;	/* by id, from 1 */
	VECTOR(uint64_t) location_ids, values;		/* of the sample being written */
	uint64_t string_count;
};

static void write_part(struct pprof_writer *writer, const Pprof__Profile *part)
{
	uint8_t *bytes = buffer_reserve(&writer->packed, pprof__profile__get_packed_size(part));

	gzip_writer_add(writer->gzip, bytes, pprof__profile__pack(part, bytes));
}

#define WRITE_ONE(writer, field, item)                                                             \
	do {                                                                                       \
		Pprof__Profile part_ = PPROF__PROFILE__INIT;                                       \
		__typeof__(item) item_ = (item);                                                   \
		part_.n_##field = 1;                                                               \
		part_.field = &item_;                                                              \
		write_part(writer, &part_);                                                        \
	} while (0)

static uint64_t add_string(struct pprof_writer *writer, const char *text)
{
	AUTO_FREE char *printable = text_printable(text);

	WRITE_ONE(writer, strings, printable);
	return writer->string_count++;
}

static uint64_t string_index(struct pprof_writer *writer, const char *text)
{
	uint64_t index = text ? flat_map_get(&writer->strings, (uintptr_t)text) : 0;

	if (text && !index) {
		index = add_string(writer, text);
		flat_map_put(&writer->strings, (uintptr_t)text, index);
	}
	return index;
}

/* pprof's function holds the file, so code from two files is two functions. */
static uint64_t function_id(struct pprof_writer *writer, const struct source_frame *frame)
{
	Pprof__Function function = PPROF__FUNCTION__INIT;
	uint64_t key;

	function.file = string_index(writer, frame->file);
	key = function.file << 32 | frame->function->index;
	function.id = flat_map_get(&writer->functions, key);
	if (function.id)
		return function.id;
	function.id = TRUNCATED_ID + 1 + writer->functions.count;
	function.name = string_index(writer, frame->function->name);
	function.start_line = frame->start_line;
	/* Given the same text twice, pprof would cut what looks to it like C++ parameters. */
	if (!text_equal(frame->function->name, frame->function->linkage_name))
		function.linkage_name = string_index(writer, frame->function->linkage_name);
	flat_map_put(&writer->functions, key, function.id);
	WRITE_ONE(writer, functions, &function);
	return function.id;
}

static uint64_t mapping_id(struct pprof_writer *writer, const struct code_object *object)
{
	if (!flat_map_get(&writer->mappings, (uintptr_t)object)) {
		VECTOR_PUSH(&writer->objects, object);
		flat_map_put(&writer->mappings, (uintptr_t)object, writer->objects.count);
	}
	return flat_map_get(&writer->mappings, (uintptr_t)object);
}

static void write_location(struct pprof_writer *writer, const struct location *source, uint64_t id)
{
	struct source_frames frames =
		symbols_frames(recording_symbols(writer->weighted->recording), source);
	AUTO_FREE Pprof__Line *lines = xcalloc(frames.count, sizeof(*lines));
	AUTO_FREE Pprof__Line **pointers = xcalloc(frames.count, sizeof(*pointers));
	Pprof__Location location = PPROF__LOCATION__INIT;

	for (size_t i = 0; i < frames.count; i++) {
		pprof__line__init(pointers[i] = &lines[i]);
		lines[i].function_id = function_id(writer, &frames.items[i]);
		lines[i].line = frames.items[i].line;
	}
	location.id = id;
	location.mapping_id = mapping_id(writer, source->function->object);
	location.address = source->address;
	location.n_lines = frames.count;
	location.lines = pointers;
	WRITE_ONE(writer, locations, &location);
}

static uint64_t location_id(struct pprof_writer *writer, const struct location *location)
{
	uint64_t id = flat_map_get(&writer->locations, location->index);

	if (!id) {
		id = TRUNCATED_ID + 1 + writer->locations.count;
		flat_map_put(&writer->locations, location->index, id);
		write_location(writer, location, id);
	}
	return id;
}

static void write_truncated_frame(struct pprof_writer *writer)
{
	Pprof__Function function = PPROF__FUNCTION__INIT;
	Pprof__Location location = PPROF__LOCATION__INIT;
	Pprof__Line line = PPROF__LINE__INIT, *lines = &line;

	function.id = location.id = line.function_id = TRUNCATED_ID;
	function.name = add_string(writer, "[truncated]");
	location.n_lines = 1;
	location.lines = &lines;
	WRITE_ONE(writer, functions, &function);
	WRITE_ONE(writer, locations, &location);
}

static void write_sample(struct pprof_writer *writer, const struct profile_stack *stack)
{
	Pprof__Label comm = PPROF__LABEL__INIT, pid = PPROF__LABEL__INIT, *labels[] = {&comm, &pid};
	uint64_t column = flat_map_get(&writer->columns, (uintptr_t)stack->event);
	Pprof__Sample sample = PPROF__SAMPLE__INIT;

	writer->location_ids.count = 0;
	for (size_t i = 0; i < stack->depth; i++)
		VECTOR_PUSH(&writer->location_ids, location_id(writer, stack->frames[i]));
	if (stack->truncated)
		VECTOR_PUSH(&writer->location_ids, TRUNCATED_ID);
	for (size_t i = 0; i < writer->values.count; i++)
		writer->values.items[i] = !i ? stack->samples : i == column ? stack->period : 0;
	comm.key = string_index(writer, "comm");
	comm.text = string_index(writer, stack->comm);
	pid.key = string_index(writer, "pid");
	pid.number = stack->pid;
	sample.n_location_ids = writer->location_ids.count;
	sample.location_ids = writer->location_ids.items;
	sample.n_values = writer->values.count;
	sample.values = writer->values.items;
	sample.n_labels = ARRAY_SIZE(labels);
	sample.labels = labels;
	WRITE_ONE(writer, samples, &sample);
}

static uint64_t add_sample_type(struct pprof_writer *writer, const char *name, bool is_time)
{
	Pprof__ValueType type = PPROF__VALUE_TYPE__INIT;

	type.name = add_string(writer, name);
	type.unit = add_string(writer, is_time ? "nanoseconds" : "count");
	WRITE_ONE(writer, sample_types, &type);
	VECTOR_PUSH(&writer->values, 0);
	return type.name;
}

/* The first value is the stack's weight. Each event then has one for the sum of its periods. */
static void write_header(struct pprof_writer *writer)
{
	const struct weighted_profile *weighted = writer->weighted;
	AUTO_FREE char *description = weighted_profile_describe(weighted);
	bool is_time = text_equal(weighted->unit, "nanoseconds");
	Pprof__Profile header = PPROF__PROFILE__INIT;

	add_string(writer, "");
	header.default_sample_type =
		add_sample_type(writer, is_time ? "time" : weighted->unit, is_time);
	VECTOR_EACH(event, &recording_summary(weighted->recording)->events)
		if ((*event)->samples && !weighted->flow) {
			flat_map_put(&writer->columns, (uintptr_t)*event, writer->values.count);
			add_sample_type(writer, (*event)->name, event_counts_time(*event));
		}
	weighted_profile_span(weighted, &header.start_wall_ns, &header.duration_ns);
	write_part(writer, &header);
	WRITE_ONE(writer, comments, add_string(writer, description));
}

/* A location's address is the binary's own, so each mapping spans them all. */
static void write_mapping(struct pprof_writer *writer, const struct code_object *object)
{
	Pprof__Mapping mapping = PPROF__MAPPING__INIT;

	mapping.id = mapping_id(writer, object);
	mapping.end = UINT64_MAX;
	mapping.path = string_index(writer, object->path);
	if (object->build_id.size)
		mapping.build_id = add_string(writer, build_id_format(&object->build_id).text);
	mapping.has_functions = mapping.has_files = true;
	mapping.has_lines = mapping.has_inlined_frames = true;
	WRITE_ONE(writer, mappings, &mapping);
}

void pprof_write(const struct weighted_profile *weighted, FILE *out)
{
	struct pprof_writer writer = {.weighted = weighted, .gzip = gzip_writer_begin(out)};

	write_header(&writer);
	write_truncated_frame(&writer);
	VECTOR_EACH(stack, &weighted->profile->stacks)
		write_sample(&writer, *stack);
	/* pprof takes the first mapping for the main program. */
	for (int libraries = 0; libraries < 2; libraries++)
		VECTOR_EACH(object, &writer.objects)
			if (object_is_library(*object) == libraries)
				write_mapping(&writer, *object);
	gzip_writer_end(writer.gzip);
	buffer_clear(&writer.packed);
	flat_map_clear(&writer.strings);
	flat_map_clear(&writer.functions);
	flat_map_clear(&writer.locations);
	flat_map_clear(&writer.mappings);
	flat_map_clear(&writer.columns);
	VECTOR_CLEAR(&writer.objects);
	VECTOR_CLEAR(&writer.location_ids);
	VECTOR_CLEAR(&writer.values);
}
