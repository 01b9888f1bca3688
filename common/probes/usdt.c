#include "common/probes/usdt.h"

#include "common/base/text.h"
#include "common/binaries/sections.h"
#include "common/binaries/segments.h"

#define NOTE_TYPE 3
#define NOTE_OWNER "stapsdt"
#define NAME_LENGTH_MAX 256
#define SUGGESTIONS_MAX 8

static uint64_t read_address(Elf *elf, struct cursor *body)
{
	return gelf_getclass(elf) == ELFCLASS32 ? cursor_u32(body) : cursor_u64(body);
}

static void add_note(Elf *elf, uint64_t base, struct cursor body, struct usdt_notes *out)
{
	uint64_t address = read_address(elf, &body), noted_base = read_address(elf, &body);
	uint64_t semaphore = read_address(elf, &body);
	const char *provider = cursor_text(&body), *name = cursor_text(&body);
	const char *operands = cursor_text(&body);
	/* A tool that moves the sections leaves the notes alone; this section shows how far. */
	uint64_t shift = base && noted_base ? base - noted_base : 0;

	if (body.failed || strlen(provider) + strlen(name) > NAME_LENGTH_MAX)
		return;
	VECTOR_PUSH(out, (struct usdt_note){
				 .name = xasprintf("%s:%s", provider, name),
				 .operands = xstrdup(operands),
				 .address = address + shift,
				 .semaphore = semaphore ? semaphore + shift : 0,
			 });
}

static int compare_notes(const void *left, const void *right)
{
	const struct usdt_note *a = left, *b = right;

	return strcmp(a->name, b->name) ?: (a->address > b->address) - (a->address < b->address);
}

void usdt_notes_read(Elf *elf, struct usdt_notes *out)
{
	GElf_Shdr header, base;
	struct cursor notes = section_bytes(section_find(elf, ".note.stapsdt", &header));

	section_find(elf, ".stapsdt.base", &base);
	while (notes.left) {
		uint64_t owner_size = cursor_u32(&notes), body_size = cursor_u32(&notes);
		uint32_t type = cursor_u32(&notes);
		struct cursor owner = cursor_slice(&notes, ALIGN_UP(owner_size, 4));
		struct cursor body = cursor_slice(&notes, body_size);

		cursor_bytes(&notes, ALIGN_UP(body_size, 4) - body_size);
		if (type == NOTE_TYPE && text_equal(cursor_text(&owner), NOTE_OWNER))
			add_note(elf, base.sh_addr, body, out);
	}
	VECTOR_SORT(out, compare_notes);
}

void usdt_notes_clear(struct usdt_notes *notes)
{
	VECTOR_EACH(note, notes) {
		free(note->name);
		free(note->operands);
	}
	VECTOR_CLEAR(notes);
}

static const char *without_provider(const char *name)
{
	return strchr(name, ':') ? strchr(name, ':') + 1 : name;
}

/* Manuals write query-start for the probe query__start. */
static bool is_named(const char *own, const char *wanted)
{
	for (own = strchr(wanted, ':') ? own : without_provider(own); *wanted; wanted++, own++) {
		if (*wanted == '-' && text_after(own, "__"))
			own++;
		else if (*wanted != *own)
			return false;
	}
	return !*own;
}

struct suggestion {
	const char *name;
	size_t distance;
};

static int compare_suggestions(const void *left, const void *right)
{
	const struct suggestion *a = left, *b = right;

	return (a->distance > b->distance) - (a->distance < b->distance)
		       ?: strcmp(a->name, b->name);
}

static struct error *explain_missing(const char *wanted, const struct usdt_notes *notes)
{
	struct error *error =
		error_new(ERROR_INVALID_OPTION, "No USDT probe is named '%s'.", wanted);
	AUTO_FREE char *brief = xstrndup(without_provider(wanted), NAME_LENGTH_MAX);
	AUTO_CLEAR(buffer_clear) struct buffer list = {0};
	VECTOR(struct suggestion) near = {0};

	if (!notes->count)
		return error_hint(error, "The file has none. They may be in one of its libraries.");
	VECTOR_EACH(note, notes) {
		const char *own = without_provider(note->name);

		if (!near.count || !text_equal(VECTOR_LAST(&near)->name, note->name))
			VECTOR_PUSH(&near, (struct suggestion){
						   note->name,
						   MIN(text_distance(own, brief),
						       strcasestr(own, brief) ? 2 : SIZE_MAX)});
	}
	VECTOR_SORT(&near, compare_suggestions);
	for (size_t i = 0; i < MIN(near.count, SUGGESTIONS_MAX); i++)
		buffer_printf(&list, "%s%s", i ? ", " : "", near.items[i].name);
	VECTOR_CLEAR(&near);
	return error_hint(error, "The nearest: %s. 'tracectl events PATH' lists them all.",
			  buffer_text(&list));
}

struct error *usdt_find_sites(Elf *elf, Elf *debug, const char *name, struct probe_sites *out)
{
	AUTO_CLEAR(usdt_notes_clear) struct usdt_notes notes = {0};
	AUTO_CLEAR(segments_clear) struct segments segments;
	const char *found = NULL;

	segments_read(elf, &segments);
	usdt_notes_read(elf, &notes);
	VECTOR_EACH(note, &notes) {
		struct probe_site site = {0};

		/* The linker leaves the note of code that it has dropped, with the address 0. */
		if (!is_named(note->name, name) || !note->address ||
		    !segments_offset_of(&segments, note->address, &site.offset) ||
		    (out->count && VECTOR_LAST(out)->offset == site.offset))
			continue;
		if (found && !text_equal(found, note->name))
			return error_hint(
				error_new(ERROR_INVALID_OPTION, "'%s' is ambiguous.", name),
				"Write %s or %s.", found, note->name);
		if (note->semaphore &&
		    !segments_offset_of(&segments, note->semaphore, &site.semaphore))
			return error_new(ERROR_INVALID_OPTION,
					 "The semaphore of '%s' is outside the file's data.", name);
		found = note->name;
		if (out->count <= PROBE_SITES_MAX)
			usdt_parse_operands(elf, debug, note, &site);
		VECTOR_PUSH(out, site);
	}
	return found ? NULL : explain_missing(name, &notes);
}
