#include "client/trace/patches.h"

#include "common/base/memory.h"

#define PAGE_BITS 12
/* A longer KSYMBOL is damaged. */
#define SYMBOL_SIZE_MAX (16U << 20)

/* A symbol that comes or goes has no bytes: it only ends the time for which a name holds. */
struct patch {
	uint64_t time, address, size;
	uint16_t old_size, new_size;
	uint8_t *bytes; /* the old, then the new */
};

/* Everything that can be seen from a window that starts in one page, by time. */
struct page_patches {
	VECTOR(struct patch) list;
};

void patches_clear(struct patches *patches)
{
	FLAT_MAP_EACH(slot, &patches->pages) {
		struct page_patches *page = slot->pointer;

		VECTOR_EACH(patch, &page->list)
			free(patch->bytes);
		VECTOR_CLEAR(&page->list);
		free(page);
	}
	flat_map_clear(&patches->pages);
}

static void add_to_pages(struct patches *patches, struct patch patch, const void *bytes)
{
	size_t byte_count = (size_t)patch.old_size + patch.new_size;
	uint64_t first = (patch.address - CODE_WINDOW_SIZE) >> PAGE_BITS;
	uint64_t last = (patch.address + patch.size) >> PAGE_BITS;

	for (uint64_t number = first; number <= last; number++) {
		struct page_patches *page = flat_map_get_pointer(&patches->pages, number);

		if (!page) {
			page = NEW(struct page_patches);
			flat_map_put_pointer(&patches->pages, number, page);
		}
		patch.bytes = byte_count ? xmemdup(bytes, byte_count) : NULL;
		VECTOR_PUSH(&page->list, patch);
	}
}

bool patches_add(struct patches *patches, const struct perf_event_header *record, uint64_t time)
{
	if (record->type != PERF_RECORD_TEXT_POKE && record->type != PERF_RECORD_KSYMBOL)
		return true;

	struct cursor body = record_body(record);
	struct patch patch = {.time = time, .address = cursor_u64(&body)};

	if (record->type == PERF_RECORD_KSYMBOL) {
		patch.size = cursor_u32(&body);
	} else {
		patch.old_size = cursor_u16(&body);
		patch.new_size = cursor_u16(&body);
		patch.size = MAX(patch.old_size, patch.new_size);
	}

	const void *bytes = cursor_bytes(&body, (size_t)patch.old_size + patch.new_size);

	if (body.failed || patch.size > SYMBOL_SIZE_MAX)
		return false;
	add_to_pages(patches, patch, bytes);
	return true;
}

static void overlay(struct code_window *window, bool *known, uint64_t offset, const uint8_t *bytes,
		    size_t size)
{
	for (size_t i = 0; i < size; i++) {
		if (offset + i < CODE_WINDOW_SIZE) {
			window->bytes[offset + i] = bytes[i];
			known[offset + i] = true;
		}
	}
}

void patches_apply(const struct patches *patches, uint64_t address, uint64_t time,
		   struct code_window *window, struct period *period)
{
	const struct page_patches *page =
		flat_map_get_pointer(&patches->pages, address >> PAGE_BITS);
	bool known[CODE_WINDOW_SIZE] = {0};

	if (!page)
		return;
	/* Undo what is still to come, latest first; then redo what has happened. */
	for (size_t i = page->list.count; i-- > 0;) {
		const struct patch *patch = &page->list.items[i];
		/* A module's code is copied a moment after it may first have run. */
		bool stands_in = !patch->old_size && !window->size;

		if (patch->time > time)
			overlay(window, known, patch->address - address, patch->bytes,
				stands_in ? patch->new_size : patch->old_size);
	}
	VECTOR_EACH(patch, &page->list) {
		if (patch->time <= time && patch->new_size)
			overlay(window, known, patch->address - address,
				patch->bytes + patch->old_size, patch->new_size);
		if (patch->address - address < CODE_WINDOW_SIZE ||
		    address - patch->address < patch->size)
			period_split(period, patch->time, time);
	}
	/* A trampoline that was made during the recording is in no saved copy. */
	while (window->size < CODE_WINDOW_SIZE && known[window->size])
		window->size++;
}
