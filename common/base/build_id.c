#include "common/base/build_id.h"

#include "common/base/memory.h"

static const char digits[] = "0123456789abcdef";

struct build_id build_id_from(const void *bytes, size_t size)
{
	struct build_id id = {.size = (uint8_t)MIN(size, BUILD_ID_MAX)};

	if (id.size)
		memcpy(id.bytes, bytes, id.size);
	return id;
}

bool build_id_equal(const struct build_id *a, const struct build_id *b)
{
	return a->size && b->size && memcmp(a->bytes, b->bytes, BUILD_ID_MAX) == 0;
}

struct build_id_text build_id_format(const struct build_id *id)
{
	struct build_id_text out = {0};

	for (size_t i = 0; i < MIN(id->size, BUILD_ID_MAX); i++) {
		out.text[2 * i] = digits[id->bytes[i] >> 4];
		out.text[2 * i + 1] = digits[id->bytes[i] & 15];
	}
	return out;
}

bool build_id_parse(const char *text, struct build_id *ret)
{
	size_t length = strspn(text, digits);

	if (text[length] || !length || length % 2 || length / 2 > BUILD_ID_MAX)
		return false;
	*ret = (struct build_id){.size = (uint8_t)(length / 2)};
	for (size_t i = 0; i < length; i++)
		ret->bytes[i / 2] =
			(uint8_t)(ret->bytes[i / 2] << 4 | (strchr(digits, text[i]) - digits));
	return true;
}
