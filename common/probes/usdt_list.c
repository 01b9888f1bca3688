#include "common/probes/usdt_list.h"

#include "common/base/file.h"
#include "common/base/text.h"
#include "common/binaries/identity.h"
#include "common/probes/usdt.h"

static struct json_object *describe(Elf *elf, const char *path, const struct usdt_note *note,
				    size_t places)
{
	struct json_object *event = json_object_new_object();
	AUTO_FREE char *name = xasprintf("usdt:%s:%s", path, note->name);
	AUTO_CLEAR(buffer_clear) struct buffer text = {0};
	struct probe_site site = {0};

	usdt_parse_operands(elf, NULL, note, &site);
	for (size_t i = 0; i < site.argument_count; i++) {
		const struct operand *operand = &site.arguments[i];

		buffer_printf(&text, "%sarg%zu:", i ? " " : "", i + 1);
		if (operand->kind == OPERAND_UNREACHABLE)
			buffer_add_char(&text, '?');
		else
			buffer_printf(&text, "%c%d", operand->is_signed ? 's' : 'u',
				      8 * operand->size);
	}
	buffer_add_text(&text, site.argument_count ? "" : "No arguments");
	if (places > 1)
		buffer_printf(&text, ", at %zu places", places);
	json_set_text(event, "name", name);
	json_set_text(event, "kind", "usdt");
	json_set_text(event, "description", buffer_text(&text));
	return event;
}

struct error *usdt_list(const char *path, struct json_object *events, struct json_object *warnings)
{
	AUTO_FREE char *absolute = *path == '/' ? xstrdup(path) : realpath(path, NULL);
	AUTO_CLOSE int fd = absolute ? open(absolute, O_RDONLY | O_CLOEXEC | O_NONBLOCK) : -1;
	AUTO_CLEAR(usdt_notes_clear) struct usdt_notes notes = {0};

	if (fd < 0)
		return error_errno("Can't open %s", path);

	AUTO(elf_end) Elf *elf = elf_from_fd(fd);
	AUTO_FREE char *none = xasprintf("%s has no USDT probes.", path);

	if (!elf)
		return error_new(ERROR_FAILED, "%s is not an ELF file.", path);
	usdt_notes_read(elf, &notes);
	if (!notes.count)
		json_object_array_add(warnings, json_text(none));
	for (size_t first = 0, next = 0; first < notes.count; first = next) {
		while (next < notes.count &&
		       text_equal(notes.items[next].name, notes.items[first].name))
			next++;
		json_object_array_add(events,
				      describe(elf, absolute, &notes.items[first], next - first));
	}
	return NULL;
}
