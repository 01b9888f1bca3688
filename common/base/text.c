#include "common/base/text.h"

#include <ctype.h>
#include <errno.h>
#include <xxhash.h>

#define LONGEST_COMPARED 128

const char *text_after(const char *text, const char *prefix)
{
	size_t length = strlen(prefix);

	return strncmp(text, prefix, length) == 0 ? text + length : NULL;
}

bool text_ends_with(const char *text, const char *suffix)
{
	size_t length = strlen(text), suffix_length = strlen(suffix);

	return length >= suffix_length && strcmp(text + length - suffix_length, suffix) == 0;
}

char *text_trim(char *text)
{
	while (isspace((unsigned char)*text))
		text++;
	for (size_t length = strlen(text); length && isspace((unsigned char)text[length - 1]);)
		text[--length] = '\0';
	return text;
}

bool text_to_u64(const char *text, uint64_t *ret)
{
	bool hexadecimal = text[0] == '0' && tolower((unsigned char)text[1]) == 'x';
	const char *digits = hexadecimal ? text + 2 : text;

	if (!*digits ||
	    digits[strspn(digits, hexadecimal ? "0123456789abcdefABCDEF" : "0123456789")])
		return false;
	errno = 0;
	*ret = strtoull(digits, NULL, hexadecimal ? 16 : 10);
	return errno == 0;
}

/* The length of the well-formed sequence at `text`, or 0. */
static size_t utf8_decode(const unsigned char *text, uint32_t *ret)
{
	static const uint32_t shortest[] = {0, 0, 0x80, 0x800, 0x10000};

	*ret = text[0];
	if (text[0] < 0x80)
		return 1;
	if (text[0] < 0xc0 || text[0] > 0xf4)
		return 0;

	size_t length = text[0] < 0xe0 ? 2 : text[0] < 0xf0 ? 3 : 4;
	uint32_t point = text[0] & (0x7fU >> length);

	for (size_t i = 1; i < length; i++) {
		if ((text[i] & 0xc0) != 0x80)
			return 0;
		point = point << 6 | (text[i] & 0x3f);
	}
	*ret = point;
	if (point < shortest[length] || point > 0x10ffff || (point >= 0xd800 && point < 0xe000))
		return 0;
	return length;
}

/* C0 and C1 controls, line separators, and the marks that reorder or end a terminal's line. */
static bool is_control(uint32_t point)
{
	return point < 0x20 || (point >= 0x7f && point < 0xa0) ||
	       (point >= 0x2028 && point <= 0x202e) || (point >= 0x2066 && point <= 0x2069) ||
	       point == 0xfffe || point == 0xffff;
}

static void add_escaped(struct buffer *out, const char *text, bool escape_controls)
{
	const char *clean = text;

	while (*text) {
		uint32_t point;

		if (*text >= ' ' && *text <= '~') {
			text++;
			continue;
		}

		size_t length = utf8_decode((const unsigned char *)text, &point);

		if (length && !(escape_controls && is_control(point))) {
			text += length;
			continue;
		}
		buffer_add(out, clean, (size_t)(text - clean));
		buffer_printf(out, "\\x%02x", (unsigned char)*text);
		clean = ++text;
	}
	buffer_add(out, clean, (size_t)(text - clean));
}

void text_add_printable(struct buffer *out, const char *text)
{
	add_escaped(out, text, true);
}

char *text_printable(const char *text)
{
	struct buffer out = {0};

	add_escaped(&out, text, true);
	return buffer_take(&out);
}

char *text_valid_utf8(const char *text)
{
	struct buffer out = {0};

	add_escaped(&out, text, false);
	return buffer_take(&out);
}

bool text_is_valid_utf8(const char *text)
{
	uint32_t point;

	for (size_t length; *text; text += length) {
		length = utf8_decode((const unsigned char *)text, &point);
		if (!length)
			return false;
	}
	return true;
}

static bool same_letter(char a, char b)
{
	return tolower((unsigned char)a) == tolower((unsigned char)b);
}

size_t text_distance(const char *a, const char *b)
{
	size_t a_length = strnlen(a, LONGEST_COMPARED), b_length = strnlen(b, LONGEST_COMPARED);
	size_t rows[3][LONGEST_COMPARED + 1] = {0};

	for (size_t j = 0; j <= b_length; j++)
		rows[0][j] = j;
	for (size_t i = 1; i <= a_length; i++) {
		size_t *row = rows[i % 3], *above = rows[(i + 2) % 3],
		       *two_above = rows[(i + 1) % 3];

		row[0] = i;
		for (size_t j = 1; j <= b_length; j++) {
			size_t replaced = above[j - 1] + !same_letter(a[i - 1], b[j - 1]);
			size_t added = MIN(above[j], row[j - 1]) + 1;

			row[j] = MIN(replaced, added);
			if (i > 1 && j > 1 && same_letter(a[i - 1], b[j - 2]) &&
			    same_letter(a[i - 2], b[j - 1]))
				row[j] = MIN(row[j], two_above[j - 2] + 1);
		}
	}
	return rows[a_length % 3][b_length];
}

const char *text_nearest(const char *word, const char *const *candidates, size_t count)
{
	/* Two edits turn most short words into other words. */
	size_t length = strlen(word), best_distance = (length < 3 ? 0 : MAX(length / 4, 1)) + 1;
	const char *best = NULL;

	for (size_t i = 0; i < count; i++) {
		size_t other = strlen(candidates[i]);

		/* It takes at least that many edits to make the lengths equal. */
		if (MAX(length, other) - MIN(length, other) >= best_distance)
			continue;

		size_t distance = text_distance(word, candidates[i]);

		if (distance < best_distance) {
			best_distance = distance;
			best = candidates[i];
		}
	}
	return best;
}

char *text_list(const struct strings *items, size_t most)
{
	struct buffer text = {0};

	for (size_t i = 0; i < MIN(items->count, most); i++)
		buffer_printf(&text, "%s%s", i ? ", " : "", items->items[i]);
	if (items->count > most)
		buffer_printf(&text, " and %zu more", items->count - most);
	return buffer_take(&text);
}

uint64_t text_hash(const char *text)
{
	return XXH3_64bits(text, strlen(text));
}
