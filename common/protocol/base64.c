#include "common/protocol/base64.h"

#define NOT_A_DIGIT 0xff

static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

static void encode_group(const uint8_t bytes[3], char text[4])
{
	uint32_t group = (uint32_t)bytes[0] << 16 | (uint32_t)bytes[1] << 8 | bytes[2];

	text[0] = digits[group >> 18];
	text[1] = digits[group >> 12 & 63];
	text[2] = digits[group >> 6 & 63];
	text[3] = digits[group & 63];
}

void base64_encode(const void *data, size_t size, struct buffer *out)
{
	char *text = buffer_extend(out, (size + 2) / 3 * 4);
	const uint8_t *bytes = data;
	uint8_t last[3] = {0};

	for (; size >= 3; size -= 3, bytes += 3, text += 4)
		encode_group(bytes, text);
	if (!size)
		return;
	memcpy(last, bytes, size);
	encode_group(last, text);
	memset(text + size + 1, '=', 3 - size);
}

static bool decode_group(const uint8_t *values, const uint8_t text[4], uint8_t bytes[3])
{
	uint8_t a = values[text[0]], b = values[text[1]], c = values[text[2]], d = values[text[3]];

	bytes[0] = (uint8_t)(a << 2 | b >> 4);
	bytes[1] = (uint8_t)(b << 4 | c >> 2);
	bytes[2] = (uint8_t)(c << 6 | d);
	return (a | b | c | d) != NOT_A_DIGIT;
}

bool base64_decode(const char *text, struct buffer *out)
{
	size_t length = strlen(text), padding = 0;
	uint8_t values[UINT8_MAX + 1], last[4];

	if (!length || length % 4)
		return !length;
	memset(values, NOT_A_DIGIT, sizeof(values));
	for (uint8_t value = 0; digits[value]; value++)
		values[(uint8_t)digits[value]] = value;
	memcpy(last, text + length - 4, sizeof(last));
	while (padding < 2 && last[3 - padding] == '=')
		last[3 - padding++] = 'A';

	uint8_t *bytes = buffer_extend(out, length / 4 * 3);

	out->size -= padding;
	for (; length > 4; length -= 4, text += 4, bytes += 3)
		if (!decode_group(values, (const uint8_t *)text, bytes))
			return false;
	return decode_group(values, last, bytes);
}
