#include "common/base/shell.h"

#include <ctype.h>

void shell_add_word(struct buffer *out, const char *text)
{
	const char *at = text;

	while (isalnum((unsigned char)*at) || (*at && strchr("_-.,:/@+", *at)))
		at++;
	if (*text && !*at) {
		buffer_add_text(out, text);
		return;
	}
	buffer_add_char(out, '\'');
	for (at = text; *at; at++)
		if (*at == '\'')
			buffer_add_text(out, "'\\''");
		else
			buffer_add_char(out, *at);
	buffer_add_char(out, '\'');
}
