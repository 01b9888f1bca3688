/* The three formats in which CPython has kept the line of each instruction. */
#pragma once

#include "common/base/cursor.h"

/* `instruction` counts code units. 0 where the table gives no line, or is damaged. */
uint32_t python_line_at(unsigned minor, struct cursor table, int32_t first_line,
			int32_t instruction);
