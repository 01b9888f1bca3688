#include "client/recording/tracing_data.h"

#include "common/base/text.h"
#include "common/probes/fields.h"

#include <inttypes.h>
#include <stdio.h>

#define FIELDS_MAX 256
#define PACK_MAGIC "\027\010\104tracing"

static struct cursor sized_file(struct cursor *pack)
{
	return cursor_slice(pack, cursor_u64(pack));
}

/* Keeps the format of this system that has `id_line`, unless one has been found before. */
static void search_system(struct cursor *pack, const char *system, const char *id_line,
			  struct tracepoint_format *found)
{
	for (uint32_t count = cursor_u32(pack); count && !pack->failed; count--) {
		struct cursor text = sized_file(pack);

		if (!found->system && text.left &&
		    memmem(text.at, text.left, id_line, strlen(id_line))) {
			found->system = system;
			found->text = text;
		}
	}
}

bool tracing_data_find(const struct buffer *bytes, uint64_t id, struct tracepoint_format *ret)
{
	struct cursor pack = cursor_over(bytes->data, bytes->size);
	const void *magic = cursor_bytes(&pack, strlen(PACK_MAGIC));
	char id_line[32];

	*ret = (struct tracepoint_format){0};
	if (!magic || memcmp(magic, PACK_MAGIC, strlen(PACK_MAGIC)) != 0)
		return false;
	(void)snprintf(id_line, sizeof(id_line), "\nID: %" PRIu64 "\n", id);
	cursor_text(&pack); /* the version */
	cursor_u8(&pack);   /* the byte order, which is the file's */
	ret->long_size = cursor_u8(&pack) == 4 ? 4 : 8;
	cursor_u32(&pack);	      /* the page size */
	for (int i = 0; i < 2; i++) { /* header_page and header_event */
		cursor_text(&pack);
		sized_file(&pack);
	}
	search_system(&pack, "ftrace", id_line, ret);
	for (uint32_t count = cursor_u32(&pack); count && !pack.failed; count--)
		search_system(&pack, cursor_text(&pack), id_line, ret);
	cursor_bytes(&pack, cursor_u32(&pack)); /* kallsyms, which perf leaves empty */
	ret->strings = cursor_slice(&pack, cursor_u32(&pack));
	return ret->system != NULL;
}

char *tracepoint_format_name(const struct tracepoint_format *format)
{
	AUTO_FREE char *text = xstrndup((const char *)format->text.at, format->text.left);
	const char *name = text_after(text, "name: ");

	return name ? xasprintf("%s:%.*s", format->system, (int)strcspn(name, "\n"), name) : NULL;
}

void tracepoint_format_list_fields(const struct tracepoint_format *format, struct strings *out)
{
	AUTO_FREE char *text = xstrndup((const char *)format->text.at, format->text.left);

	/* A line starts like "field:char comm[16];" or "field:__data_loc char[] text;". */
	for (char *rest = text, *line; out->count < FIELDS_MAX && (line = strsep(&rest, "\n"));) {
		if (!text_after(line, "\tfield:"))
			continue;
		line[strcspn(line, ";")] = '\0';
		if (text_ends_with(line, "]") && strchr(line, '['))
			*strrchr(line, '[') = '\0';

		const char *name = strrchr(line, ' ');

		if (name++ && !text_after(name, "common_") && !probe_field_is_internal(name) &&
		    !strings_contain(out, name))
			strings_add(out, name);
	}
}
