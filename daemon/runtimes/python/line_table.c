#include "daemon/runtimes/python/line_table.h"

#define CODE_UNIT 2 /* bytes */
#define NO_LINE_IN_310 (-128)

/* From 3.11. The kinds below these keep the line, and the next three add 0, 1 and 2 to it. */
enum location_kind {
	LOCATION_NEAR_LINE = 10,
	LOCATION_NO_COLUMNS = 13,
	LOCATION_LONG = 14,
	LOCATION_NONE = 15,
};

#define ENTRY_START 0x80
#define VARINT_MORE 0x40

/* Pairs of steps, in bytes of code and in lines, to where each line starts. */
static int64_t line_in_309(struct cursor table, int64_t line, int64_t instruction)
{
	for (int64_t offset = 0; table.left >= 2;) {
		offset += cursor_u8(&table);
		if (offset > instruction * CODE_UNIT)
			break;
		line += (int8_t)cursor_u8(&table);
	}
	return line;
}

/* Pairs of a range's length, and the step to its line. */
static int64_t line_in_310(struct cursor table, int64_t line, int64_t instruction)
{
	for (int64_t end = 0; table.left >= 2;) {
		end += cursor_u8(&table);

		int8_t step = (int8_t)cursor_u8(&table);

		line += step == NO_LINE_IN_310 ? 0 : step;
		if (end > instruction * CODE_UNIT)
			return step == NO_LINE_IN_310 ? 0 : line;
	}
	return 0;
}

/* Six bits a byte, lowest first, and the lowest bit of all is the sign. */
static int64_t read_signed_varint(struct cursor *table)
{
	int64_t value = 0;
	uint8_t byte = VARINT_MORE;

	for (unsigned shift = 0; byte & VARINT_MORE && shift < 36; shift += 6) {
		byte = cursor_u8(table);
		value |= (int64_t)(byte % VARINT_MORE) << shift;
	}
	return value & 1 ? -(value >> 1) : value >> 1;
}

static int64_t line_in_311(struct cursor table, int64_t line, int64_t instruction)
{
	for (int64_t end = 0; table.left;) {
		uint8_t first = cursor_u8(&table);
		int kind = first >> 3 & 15;

		/* The bytes that give an entry's columns. */
		if (!(first & ENTRY_START))
			continue;
		if (kind == LOCATION_NO_COLUMNS || kind == LOCATION_LONG)
			line += read_signed_varint(&table);
		else if (kind >= LOCATION_NEAR_LINE && kind != LOCATION_NONE)
			line += kind - LOCATION_NEAR_LINE;
		end += (first & 7) + 1;
		if (end > instruction)
			return kind == LOCATION_NONE || table.failed ? 0 : line;
	}
	return 0;
}

uint32_t python_line_at(unsigned minor, struct cursor table, int32_t first_line,
			int32_t instruction)
{
	int64_t line = instruction < 0 ? first_line
		       : minor == 9    ? line_in_309(table, first_line, instruction)
		       : minor == 10   ? line_in_310(table, first_line, instruction)
				       : line_in_311(table, first_line, instruction);

	return line > 0 && line <= INT32_MAX ? (uint32_t)line : 0;
}
