/* Text from users and traced programs: making it safe to show, and suggesting what was meant. */
#pragma once

#include "common/base/buffer.h"

/* Some editors start a file with it. */
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

static inline bool text_equal(const char *a, const char *b)
{
	return a == b || (a && b && strcmp(a, b) == 0);
}

/* What follows the prefix, or NULL when the text does not start with it. */
const char *text_after(const char *text, const char *prefix);
bool text_ends_with(const char *text, const char *suffix);
/* Cuts white space from both ends, in place. */
char *text_trim(char *text);
/* A whole string of decimal digits, or hexadecimal ones after "0x". */
bool text_to_u64(const char *text, uint64_t *ret);

/* For terminals and line formats: control characters and invalid UTF-8 become \xNN. */
void text_add_printable(struct buffer *out, const char *text);
char *text_printable(const char *text);
/* For JSON and XML, which escape control characters themselves: invalid UTF-8 becomes \xNN. */
char *text_valid_utf8(const char *text);
bool text_is_valid_utf8(const char *text);

/* "a, b, c", with "and N more" after the first `most`. The caller frees it. */
char *text_list(const struct strings *items, size_t most);

/* Edits between two words, ignoring case. Swapping neighbours is one edit. */
size_t text_distance(const char *a, const char *b);
/* The candidate that `word` is most likely a slip for, or NULL when none is close. */
const char *text_nearest(const char *word, const char *const *candidates, size_t count);

/* The same in every run. */
uint64_t text_hash(const char *text);
