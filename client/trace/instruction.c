#include "client/trace/instruction.h"

#include "client/trace/x86_instruction.h"

struct instruction instruction_decode(const uint8_t *bytes, size_t size, enum instruction_set isa)
{
	return x86_instruction_decode(bytes, size, isa_bits(isa));
}
