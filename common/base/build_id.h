/* The identity of a binary: its GNU build-id note, or a hash of its contents where it has none. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* perf.data has room for no more; a longer note is cut to this. */
#define BUILD_ID_MAX 20

/* Unused bytes are zero, so the struct can be a hash key. */
struct build_id {
	uint8_t size; /* 0: unknown */
	uint8_t bytes[BUILD_ID_MAX];
};

struct build_id_text {
	char text[2 * BUILD_ID_MAX + 1];
};

struct build_id build_id_from(const void *bytes, size_t size);
/* Old files pad a short id with zeros, so the size is not compared. Unknown equals nothing. */
bool build_id_equal(const struct build_id *a, const struct build_id *b);
struct build_id_text build_id_format(const struct build_id *id);
bool build_id_parse(const char *text, struct build_id *ret);
