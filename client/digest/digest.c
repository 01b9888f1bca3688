#include "client/digest/digest.h"

void digest_add_record(struct buffer *digest, const struct perfdata_record *record)
{
	struct digest_record item = {DIGEST_RECORD, (uint32_t)record->event->index, record->time,
				     record->offset};

	buffer_add(digest, &item, sizeof(item));
	buffer_add(digest, record->header, record->header->size);
}

void digest_add_group(struct buffer *digest, const struct digest_group *group,
		      const struct perf_event_header *sample)
{
	buffer_add(digest, group, sizeof(*group));
	buffer_add(digest, sample, sample->size);
}

static bool take_record(struct cursor *digest, uint32_t kind, size_t event_count)
{
	const struct digest_record *item = cursor_bytes(
		digest, kind == DIGEST_GROUP ? sizeof(struct digest_group) : sizeof(*item));
	const struct perf_event_header *header = cursor_bytes(digest, sizeof(*header));

	return item && header && item->event < event_count && header->size >= sizeof(*header) &&
	       header->size % sizeof(uint64_t) == 0 && header->type < RECORD_ATTR &&
	       (kind == DIGEST_RECORD || header->type == PERF_RECORD_SAMPLE) &&
	       cursor_bytes(digest, header->size - sizeof(*header));
}

bool digest_is_valid(struct cursor digest, size_t event_count)
{
	while (digest.left) {
		struct cursor item = digest;
		uint32_t kind = cursor_u32(&item);

		if (kind == DIGEST_ADDRESS)
			cursor_bytes(&digest, sizeof(struct digest_address));
		else if ((kind != DIGEST_RECORD && kind != DIGEST_GROUP) ||
			 !take_record(&digest, kind, event_count))
			return false;
	}
	return !digest.failed;
}
