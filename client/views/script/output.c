#include "client/views/script/output.h"

#include "common/base/json.h"
#include "common/base/text.h"

#include <stdio.h>

/* What a pipe holds. */
#define FLUSH_SIZE 65536
#define DIGITS_MAX 21

void output_flush(struct buffer *out)
{
	if (out->size)
		(void)fwrite(out->data, 1, out->size, stdout);
	out->size = 0;
}

void output_flush_if_full(struct buffer *out)
{
	if (out->size >= FLUSH_SIZE)
		output_flush(out);
}

static inline void add_number(struct buffer *out, uint64_t value, unsigned base, bool negative,
			      size_t width, char pad)
{
	char digits[DIGITS_MAX];
	size_t count = 0;

	do
		digits[count++] = "0123456789abcdef"[value % base];
	while (value /= base);
	if (negative)
		digits[count++] = '-';
	width = MAX(width, count);

	char *text = buffer_extend(out, width);

	for (size_t i = 0; i < width; i++)
		text[width - 1 - i] = (char)(i < count ? digits[i] : pad);
}

void output_add_decimal(struct buffer *out, uint64_t value, size_t width, char pad)
{
	add_number(out, value, 10, false, width, pad);
}

void output_add_signed(struct buffer *out, int64_t value, size_t width)
{
	add_number(out, value < 0 ? -(uint64_t)value : (uint64_t)value, 10, value < 0, width, ' ');
}

void output_add_hex(struct buffer *out, uint64_t value, size_t width)
{
	add_number(out, value, 16, false, width, ' ');
}

void output_add_aligned(struct buffer *out, const char *text, size_t width)
{
	size_t length = strlen(text);

	if (length < width)
		memset(buffer_extend(out, width - length), ' ', width - length);
	text_add_printable(out, text);
}

void output_add_json_text(struct buffer *out, const char *text)
{
	AUTO(json_object_put) struct json_object *string = json_text(text);

	buffer_add_text(out, string ? json_line(string) : "null");
}
