#include "client/trace/instruction.h"

#include "client/trace/a64_instruction.h"
#include "client/trace/x86_instruction.h"

struct instruction instruction_decode(const uint8_t *bytes, size_t size, enum instruction_set isa)
{
	if (isa == ISA_A64)
		return a64_instruction_decode(bytes, size);
	return x86_instruction_decode(bytes, size, isa_bits(isa));
}
