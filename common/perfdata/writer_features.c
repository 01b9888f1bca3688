#include "common/perfdata/writer_features.h"

#include "common/base/text.h"

#include <time.h>
#include <unistd.h>

#define NAME_ALIGNMENT 64
#define BUILD_ID_HAS_SIZE (1 << 15)
#define CLOCK_DATA_VERSION 1

void feature_set_clear(struct feature_set *set)
{
	for (size_t i = 0; i < ARRAY_SIZE(set->sections); i++)
		buffer_clear(&set->sections[i]);
}

static size_t padded_size(const char *text)
{
	return ALIGN_UP(strlen(text) + 1, NAME_ALIGNMENT);
}

static void add_padded(struct buffer *section, const char *text)
{
	buffer_add_text(section, text);
	buffer_add_zeros(section, padded_size(text) - strlen(text));
}

void feature_add_text(struct buffer *section, const char *text)
{
	buffer_add_u32(section, (uint32_t)padded_size(text));
	add_padded(section, text);
}

uint32_t feature_attr_size(const struct writer_event *events, size_t count)
{
	size_t size = PERF_ATTR_SIZE_VER5;

	for (size_t i = 0; i < count; i++)
		for (size_t at = size; at < sizeof(events[i].attr); at++)
			if (((const char *)&events[i].attr)[at])
				size = ALIGN_UP(at + 1, 8);
	return (uint32_t)size;
}

void feature_add_attr(struct buffer *out, const struct perf_event_attr *attr, uint32_t size)
{
	struct perf_event_attr sized = *attr;

	sized.size = size;
	buffer_add(out, &sized, size);
}

static void describe_names(struct buffer *section, const struct writer_event *events, size_t count)
{
	uint32_t attr_size = feature_attr_size(events, count);

	buffer_add_u32(section, (uint32_t)count);
	buffer_add_u32(section, attr_size);
	for (size_t i = 0; i < count; i++) {
		feature_add_attr(section, &events[i].attr, attr_size);
		buffer_add_u32(section, 1);
		feature_add_text(section, events[i].name);
		buffer_add_u64(section, i + 1);
	}
}

static void describe_groups(struct buffer *section, const struct writer_event *events, size_t count)
{
	AUTO_CLEAR(buffer_clear) struct buffer groups = {0};
	uint32_t group_count = 0;

	for (uint32_t leader = 0, members; leader < count; leader += members) {
		members = 1;
		while (leader + members < count && events[leader + members].follows_leader)
			members++;
		if (members == 1)
			continue;
		feature_add_text(&groups, "{anon_group}");
		buffer_add_u32(&groups, leader);
		buffer_add_u32(&groups, members);
		group_count++;
	}
	if (group_count) {
		buffer_add_u32(section, group_count);
		buffer_add(section, groups.data, groups.size);
	}
}

static void add_terminated(struct buffer *section, const char *text)
{
	buffer_add(section, text, strlen(text) + 1);
}

static void describe_trace_system(struct buffer *section, const char *system,
				  const struct writer_event *events, size_t count)
{
	AUTO_CLEAR(strings_clear) struct strings formats = {0};

	for (size_t i = 0; i < count; i++)
		if (events[i].trace_format && text_equal(events[i].trace_system, system) &&
		    !strings_contain(&formats, events[i].trace_format))
			strings_add(&formats, events[i].trace_format);
	add_terminated(section, system);
	buffer_add_u32(section, (uint32_t)formats.count);
	VECTOR_EACH(format, &formats) {
		buffer_add_u64(section, strlen(*format));
		buffer_add_text(section, *format);
	}
}

/* No record is in such a page, but perf insists on this part, and takes a long's size from it. */
static void describe_trace_page(struct buffer *section)
{
	size_t data = sizeof(uint64_t) + sizeof(long);
	AUTO_FREE char *fields =
		xasprintf("\tfield: u64 timestamp;\toffset:0;\tsize:8;\tsigned:0;\n"
			  "\tfield: local_t commit;\toffset:8;\tsize:%zu;\tsigned:1;\n"
			  "\tfield: char data;\toffset:%zu;\tsize:%zu;\tsigned:1;\n",
			  sizeof(long), data, (size_t)getpagesize() - data);

	add_terminated(section, "header_page");
	buffer_add_u64(section, strlen(fields));
	buffer_add_text(section, fields);
}

/* The layout is trace-cmd's. Its parts that describe ftrace's own buffers stay empty. */
static void describe_tracepoints(struct buffer *section, const struct writer_event *events,
				 size_t count)
{
	AUTO_CLEAR(strings_clear) struct strings systems = {0};

	for (size_t i = 0; i < count; i++)
		if (events[i].trace_format && !strings_contain(&systems, events[i].trace_system))
			strings_add(&systems, events[i].trace_system);
	if (!systems.count)
		return;
	buffer_add_text(section, "\027\010\104tracing");
	add_terminated(section, "0.6");
	buffer_add_char(section, __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__);
	buffer_add_char(section, sizeof(long));
	buffer_add_u32(section, (uint32_t)getpagesize());
	describe_trace_page(section);
	add_terminated(section, "header_event");
	buffer_add_u64(section, 0);
	buffer_add_u32(section, 0); /* ftrace's own events */
	buffer_add_u32(section, (uint32_t)systems.count);
	VECTOR_EACH(system, &systems)
		describe_trace_system(section, *system, events, count);
	buffer_add_u32(section, 0); /* kallsyms */
	buffer_add_u32(section, 0); /* printk formats */
	buffer_add_u64(section, 0); /* command lines */
}

void features_describe_events(struct feature_set *set, const struct writer_event *events,
			      size_t count)
{
	describe_names(&set->sections[FEATURE_EVENT_DESC], events, count);
	describe_groups(&set->sections[FEATURE_GROUP_DESC], events, count);
	describe_tracepoints(&set->sections[FEATURE_TRACING_DATA], events, count);
}

void features_describe_clock(struct feature_set *set, const struct perf_event_attr *attr,
			     const struct clock_pair *pair)
{
	struct buffer *section = &set->sections[FEATURE_CLOCK_DATA];
	struct timespec resolution;

	buffer_add_u32(section, CLOCK_DATA_VERSION);
	/* The kernel's own perf clock has no id. */
	buffer_add_u32(section, attr->use_clockid ? (uint32_t)attr->clockid : UINT32_MAX);
	buffer_add_u64(section, pair->wall);
	buffer_add_u64(section, pair->time);
	if (attr->use_clockid && clock_getres(attr->clockid, &resolution) == 0)
		buffer_add_u64(&set->sections[FEATURE_CLOCKID], (uint64_t)resolution.tv_nsec);
}

void feature_add_build_id(struct buffer *section, const struct build_id *id, const char *path,
			  uint16_t cpu_mode)
{
	struct {
		struct perf_event_header header;
		int32_t machine;
		uint8_t bytes[BUILD_ID_MAX];
		uint8_t size, reserved[3];
	} entry = {.header.misc = cpu_mode | BUILD_ID_HAS_SIZE, .machine = -1, .size = id->size};

	entry.header.size = (uint16_t)(sizeof(entry) + padded_size(path));
	memcpy(entry.bytes, id->bytes, sizeof(entry.bytes));
	buffer_add(section, &entry, sizeof(entry));
	add_padded(section, path);
}
