// SPDX-License-Identifier: MIT OR GPL-2.0
/* Tells the branches of x86-64 apart. */
#include "stand_in.h"

#include <linux/uaccess.h>

#define LONGEST_INSTRUCTION 15

static bool is_prefix(u8 byte)
{
	static const u8 legacy[] = {0x26, 0x2e, 0x36, 0x3e, 0x64, 0x65,
				    0x66, 0x67, 0xf0, 0xf2, 0xf3};

	return (byte & 0xf0) == 0x40 || memchr(legacy, byte, sizeof(legacy));
}

static enum instruction_kind kind_of(const u8 *opcode)
{
	switch (opcode[0]) {
	case 0x70 ... 0x7f: /* jcc */
	case 0xe0 ... 0xe3: /* loop, jrcxz */
		return INSTRUCTION_CONDITIONAL;
	case 0x0f:
		return (opcode[1] & 0xf0) == 0x80 ? INSTRUCTION_CONDITIONAL : INSTRUCTION_PLAIN;
	case 0xe8:
		return INSTRUCTION_CALL;
	case 0xe9:
	case 0xeb:
		return INSTRUCTION_JUMP;
	case 0xc2:
	case 0xc3:
		return INSTRUCTION_RETURN;
	case 0xca: /* far returns */
	case 0xcb:
	case 0xcf:
		return INSTRUCTION_INDIRECT_JUMP;
	case 0xff:
		switch (opcode[1] >> 3 & 7) {
		case 2:
			return INSTRUCTION_INDIRECT_CALL;
		case 3 ... 5: /* far call, jump, far jump */
			return INSTRUCTION_INDIRECT_JUMP;
		}
	}
	return INSTRUCTION_PLAIN;
}

/* Bytes on an absent page read as zeros. Running them faults, and they are read again after. */
struct instruction instruction_at(u64 ip)
{
	u8 bytes[LONGEST_INSTRUCTION + 1] = {0};
	size_t on_page = min_t(size_t, LONGEST_INSTRUCTION, PAGE_SIZE - offset_in_page(ip));
	size_t prefixes = 0;

	if (copy_from_user_nofault(bytes, (void __user *)ip, on_page) == 0 &&
	    on_page < LONGEST_INSTRUCTION)
		copy_from_user_nofault(bytes + on_page, (void __user *)(ip + on_page),
				       LONGEST_INSTRUCTION - on_page);
	while (prefixes < LONGEST_INSTRUCTION - 1 && is_prefix(bytes[prefixes]))
		prefixes++;
	return (struct instruction){
		.ip = ip,
		.not_taken = ip + prefixes + (bytes[prefixes] == 0x0f ? 6 : 2),
		.kind = kind_of(bytes + prefixes),
	};
}

unsigned int instruction_read_ptwrite(struct pt_regs *registers, u64 *value, bool *wide)
{
	const unsigned long values[] = {
		registers->ax,	registers->cx,	registers->dx,	registers->bx,
		registers->sp,	registers->bp,	registers->si,	registers->di,
		registers->r8,	registers->r9,	registers->r10, registers->r11,
		registers->r12, registers->r13, registers->r14, registers->r15};
	u8 bytes[5];

	if (copy_from_user_nofault(bytes, (void __user *)registers->ip, sizeof(bytes)))
		return 0;

	u8 rex = (bytes[1] & 0xf0) == 0x40 ? bytes[1] : 0;
	const u8 *opcode = bytes + (rex ? 2 : 1);

	if (bytes[0] != 0xf3 || opcode[0] != 0x0f || opcode[1] != 0xae ||
	    (opcode[2] & 0xf8) != 0xe0)
		return 0;
	*wide = rex & 8;
	*value = values[(rex & 1) << 3 | (opcode[2] & 7)];
	return opcode + 3 - bytes;
}
