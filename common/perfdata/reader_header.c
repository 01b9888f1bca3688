#include "common/perfdata/reader_header.h"

#include "common/perfdata/repair.h"

#include <byteswap.h>
#include <inttypes.h>

#define MAGIC_OF_2009 "PERFFILE"

static struct error *damaged(const struct reader_input *input, uint64_t offset, const char *what)
{
	return error_new(ERROR_FAILED, "%s is damaged or cut short at offset %" PRIu64 ": %s.",
			 input->name, offset, what);
}

static struct error *check_magic(struct reader_input *input, struct buffer *bytes)
{
	uint64_t magic = 0;

	if (reader_input_load(input, 0, sizeof(magic), bytes))
		memcpy(&magic, bytes->data, sizeof(magic));
	if (magic == PERFDATA_MAGIC)
		return NULL;
	if (magic == bswap_64(PERFDATA_MAGIC))
		return error_new(ERROR_UNSUPPORTED,
				 "%s comes from a machine with the other byte order, which can't "
				 "be read here.",
				 input->name);
	if (memcmp(&magic, MAGIC_OF_2009, sizeof(magic)) == 0)
		return error_new(ERROR_UNSUPPORTED,
				 "%s has the first version of perf.data, which can't be read.",
				 input->name);
	return error_new(ERROR_FAILED, "%s is not a perf.data file%s.", input->name,
			 input->size || input->kept.size ? "" : ": it is empty");
}

static struct error *read_attrs(struct reader_input *input, struct perfdata_info *info)
{
	const struct perfdata_header *header = &info->header;
	AUTO_CLEAR(buffer_clear) struct buffer table = {0};
	AUTO_CLEAR(buffer_clear) struct buffer ids = {0};
	uint64_t id_bytes = 0;

	if (header->attr_size < PERF_ATTR_SIZE_VER0 + sizeof(struct perfdata_section) ||
	    header->attr_size > header->attrs.size)
		return damaged(input, offsetof(struct perfdata_header, attr_size),
			       "the header describes no event");
	if (!reader_input_load(input, header->attrs.offset, header->attrs.size, &table))
		return damaged(input, MIN(header->attrs.offset, input->size),
			       "the list of events is missing");
	for (struct cursor rest = cursor_over(table.data, table.size);
	     rest.left >= header->attr_size;) {
		uint64_t offset = header->attrs.offset + table.size - rest.left;
		struct perfdata_section section;
		struct cursor attr = cursor_slice(&rest, header->attr_size - sizeof(section));

		cursor_copy(&rest, &section, sizeof(section));
		/* Sections that overlap could otherwise take quadratic time. */
		id_bytes += section.size;
		if (!reader_input_load(input, section.offset, section.size, &ids) ||
		    id_bytes > input->size ||
		    !perfdata_info_add_event(info, attr, cursor_over(ids.data, ids.size)))
			return damaged(input, offset, "an event's description is unusable");
	}
	return NULL;
}

/* The offset of the first damaged feature, or 0. */
static uint64_t read_features(struct reader_input *input, struct perfdata_info *info,
			      uint64_t entry_offset)
{
	AUTO_CLEAR(buffer_clear) struct buffer bytes = {0};
	uint64_t damage = 0;

	for (unsigned feature = 0; feature < PERFDATA_FEATURE_BITS; feature++) {
		struct perfdata_section section;

		if (!perfdata_info_has_feature(info, feature))
			continue;
		if (!reader_input_load(input, entry_offset, sizeof(section), &bytes))
			return damage ?: entry_offset;
		memcpy(&section, bytes.data, sizeof(section));
		if (section.offset > input->size || section.size > input->size - section.offset)
			damage = damage ?: MIN(section.offset, input->size) ?: entry_offset;
		else if (perfdata_feature_is_read(feature) &&
			 !(reader_input_load(input, section.offset, section.size, &bytes) &&
			   perfdata_info_add_feature(info, feature,
						     cursor_over(bytes.data, bytes.size))))
			damage = damage ?: section.offset ?: entry_offset;
		entry_offset += sizeof(section);
	}
	return damage;
}

/* The offset of the damage, or 0. */
static uint64_t read_extension(struct reader_input *input, struct perfdata_info *info)
{
	uint64_t offset = perfdata_feature_entry(&info->header, PERFDATA_FEATURE_BITS);
	struct perfdata_extension extension;

	if (reader_input_read(input, offset, &extension, sizeof(extension)) != sizeof(extension) ||
	    extension.magic != PERFDATA_EXTENSION_MAGIC)
		return 0;
	info->totals = extension.totals;
	if (reader_input_load(input, extension.notes.offset, extension.notes.size, &info->notes))
		return 0;
	info->notes.size = 0;
	return MIN(extension.notes.offset, input->size) ?: offset;
}

/* One of tracerd's own files gets its features back from what it noted on the way. */
static void repair_if_unfinished(struct reader_input *input, struct perfdata_info *info)
{
	AUTO(error_free) struct error *error = NULL;
	struct perfdata_header header;
	int fd;

	if ((reader_input_read(input, 0, &header, sizeof(header)) == sizeof(header) &&
	     header.data.size) ||
	    !perfdata_needs_repair(input->fd))
		return;
	info->unfinished = true;
	error = perfdata_repair_copy(input->fd, &fd);
	if (error)
		return;

	AUTO_FREE char *name = MOVE(input->name);

	reader_input_clear(input);
	reader_input_init(input, fd, name);
}

static struct error *read_file_header(struct reader_input *input, struct perfdata_info *info,
				      struct strings *warnings, uint64_t *records_end)
{
	AUTO_CLEAR(buffer_clear) struct buffer bytes = {0};
	struct perfdata_header *header = &info->header;

	if (!input->seekable)
		TRY(reader_input_spool(input));
	info->size = input->size;
	repair_if_unfinished(input, info);
	if (!reader_input_load(input, 0, sizeof(*header), &bytes))
		return damaged(input, input->size, "the header is incomplete");
	memcpy(header, bytes.data, sizeof(*header));
	TRY(read_attrs(input, info));
	if (header->data.offset < sizeof(*header) || header->data.offset > input->size)
		return damaged(input, MIN(header->data.offset, input->size),
			       "the records are missing");
	if (!header->data.size && !perfdata_info_has_feature(info, FEATURE_TRACERD))
		info->unfinished = true;
	if (info->unfinished && !header->data.size) {
		memset(header->features, 0, sizeof(header->features));
		return NULL;
	}
	*records_end = header->data.offset + MIN(header->data.size, (uint64_t)INT64_MAX);
	if (*records_end > input->size)
		return NULL;
	reader_input_read_ahead(input, *records_end);

	uint64_t damage = read_features(input, info, *records_end);
	uint64_t extension_damage = read_extension(input, info);

	if (damage || extension_damage) {
		AUTO_FREE char *text = xasprintf("%s is damaged or cut short at offset %" PRIu64
						 ", after its records. Some names may be missing.",
						 input->name, damage ?: extension_damage);

		strings_add(warnings, text);
	}
	return NULL;
}

struct error *reader_header_read(struct reader_input *input, struct perfdata_info *info,
				 struct strings *warnings, uint64_t *records_start,
				 uint64_t *records_end)
{
	AUTO_CLEAR(buffer_clear) struct buffer bytes = {0};

	reader_input_read_ahead(input, 0);
	TRY(check_magic(input, &bytes));
	if (!reader_input_load(input, 0, PERFDATA_PIPE_HEADER_SIZE, &bytes))
		return damaged(input, sizeof(uint64_t), "the header is incomplete");
	memcpy(&info->header, bytes.data, PERFDATA_PIPE_HEADER_SIZE);
	info->pipe = info->header.size == PERFDATA_PIPE_HEADER_SIZE;
	*records_end = UINT64_MAX;
	if (!info->pipe)
		TRY(read_file_header(input, info, warnings, records_end));
	*records_start = info->pipe ? PERFDATA_PIPE_HEADER_SIZE : info->header.data.offset;
	return NULL;
}
