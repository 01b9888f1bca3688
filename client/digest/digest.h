/*
 * A file's records in order of time, with one sample in the place of each group of like ones. It
 * holds no names, so playing it gives what reading the file would, by today's symbols and labels.
 * It is a run of the items below, each a multiple of 8 bytes long, in this machine's byte order.
 */
#pragma once

#include "common/perfdata/reader_record.h"
#include "common/perfdata/tally.h"

enum digest_kind { DIGEST_RECORD = 1, DIGEST_GROUP, DIGEST_ADDRESS };

/* A record as it is. Its bytes follow. */
struct digest_record {
	uint32_t kind;
	uint32_t event; /* its index in the file */
	uint64_t time, offset;
};

/* The bytes of one of its samples follow. */
struct digest_group {
	struct digest_record record; /* `time` is the first sample's */
	uint64_t last_time;
	struct tally tally;
	uint64_t last_occurrence; /* outside the cache: its index; see condenser.h */
	uint64_t labels;	  /* in the cache: what the grouping's `examine` made of them */
	uint64_t stack; /* in the cache: its meaning, if the grouping looks at it; else 0 */
};

/* In the cache: what an address meant when the groups were formed. */
struct digest_address {
	uint32_t kind, kernel;
	int64_t pid;
	uint64_t address, time;
	uint64_t meaning; /* a hash */
};

/* These take an item of a digest that this program has made or checked. */

static inline enum digest_kind digest_kind_of(const void *item)
{
	return *(const uint32_t *)item;
}

static inline const struct perf_event_header *digest_bytes_of(const struct digest_record *item)
{
	return item->kind == DIGEST_GROUP ? (const void *)((const struct digest_group *)item + 1)
					  : (const void *)(item + 1);
}

static inline size_t digest_size_of(const void *item)
{
	if (digest_kind_of(item) == DIGEST_ADDRESS)
		return sizeof(struct digest_address);

	const struct perf_event_header *bytes = digest_bytes_of(item);

	return (size_t)((const char *)bytes - (const char *)item) + bytes->size;
}

static inline struct perfdata_record digest_record_of(const struct digest_record *item,
						      const struct perfdata_info *info)
{
	return (struct perfdata_record){digest_bytes_of(item), info->events.items[item->event],
					item->time, item->offset};
}

void digest_add_record(struct buffer *digest, const struct perfdata_record *record);
void digest_add_group(struct buffer *digest, const struct digest_group *group,
		      const struct perf_event_header *sample);

/* Whether these bytes can be played, for a file with so many events. */
bool digest_is_valid(struct cursor digest, size_t event_count);
