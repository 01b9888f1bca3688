/* perf-PID.map: lines of "START SIZE NAME" in hexadecimal, and the time marks that tracerd adds. */
#include "client/symbols/jit_file.h"

#include "common/base/text.h"
#include "common/binaries/jit.h"

#include <ctype.h>

static bool read_number(char **text, uint64_t *ret)
{
	if (!isxdigit((unsigned char)**text))
		return false;
	*ret = strtoull(*text, text, 16);
	if (!isblank((unsigned char)**text))
		return false;
	*text += strspn(*text, " \t");
	return true;
}

static bool read_line(struct jit_file *file, char *line, uint64_t *stamp)
{
	struct jit_code code = {0};

	if (*line == JIT_MAP_MARK)
		return text_to_u64(line + 1, stamp);
	if (!*line)
		return true;
	if (!read_number(&line, &code.start) || !read_number(&line, &code.size))
		return false;
	code.name = line;
	jit_file_add(file, &code, *stamp);
	return true;
}

size_t perf_map_parse(struct jit_file *file)
{
	char *text = file->contents.data, *end;
	size_t damage = SIZE_MAX;
	uint64_t stamp = 0;

	/* A last line with no newline is still being written, so its name is not whole. */
	for (size_t offset = 0; offset < file->contents.size; offset = (size_t)(end - text) + 1) {
		end = memchr(text + offset, '\n', file->contents.size - offset);
		if (!end)
			return MIN(damage, offset);
		*end = '\0';
		if (!read_line(file, text + offset, &stamp))
			damage = MIN(damage, offset);
	}
	return damage;
}
