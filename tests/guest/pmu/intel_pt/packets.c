// SPDX-License-Identifier: MIT OR GPL-2.0
/* Encodes PT packets, as volume 3 of Intel's Software Developer's Manual defines them. */
#include "stand_in.h"

#include <asm/tsc.h>

enum { TIP_PGD = 0x01, TIP = 0x0d, TIP_PGE = 0x11, TSC = 0x19, FUP = 0x1d };

#define TNT_EMPTY 1
#define TNT_FULL BIT(6)
#define SHORTEST_PSB_PERIOD 2048L

#define WRITE_BYTES(unit, ...)                                                                     \
	output_write(unit, (const u8[]){__VA_ARGS__}, sizeof((const u8[]){__VA_ARGS__}))

static void flush_branches(struct unit *unit)
{
	if (unit->tnt > TNT_EMPTY)
		WRITE_BYTES(unit, unit->tnt << 1);
	unit->tnt = TNT_EMPTY;
}

static void write_low_words(struct unit *unit, u8 opcode, u64 ip, unsigned int words)
{
	if (unit->buffer)
		unit->buffer->last_ip = ip;
	WRITE_BYTES(unit, opcode | words << 5);
	output_write(unit, &ip, 2 * words);
}

/* An address is written as the low 16, 32 or 48 bits that differ from the one before. */
static void write_address(struct unit *unit, u8 opcode, u64 ip)
{
	u64 changed = unit->buffer ? ip ^ unit->buffer->last_ip : 0;

	flush_branches(unit);
	write_low_words(unit, opcode, ip, changed >> 32 ? 3 : changed >> 16 ? 2 : 1);
}

static void write_time(struct unit *unit)
{
	u64 now = rdtsc();

	if (unit->event->attr.config & TERM_TSC) {
		WRITE_BYTES(unit, TSC);
		output_write(unit, &now, 7);
	}
}

static void write_64_bit_mode(struct unit *unit)
{
	WRITE_BYTES(unit, 0x99, 0x01);
}

void packet_branch(struct unit *unit, bool taken)
{
	unit->tnt = unit->tnt << 1 | taken;
	if (unit->tnt & TNT_FULL)
		flush_branches(unit);
}

void packet_target(struct unit *unit, u64 ip)
{
	write_address(unit, TIP, ip);
}

/* Hardware keeps time with MTC packets. With none here, a TSC dates each stretch of flow. */
void packet_enable(struct unit *unit, u64 ip)
{
	unit->tnt = TNT_EMPTY;
	unit->flowing = true;
	write_time(unit);
	write_64_bit_mode(unit);
	write_address(unit, TIP_PGE, ip);
}

void packet_disable(struct unit *unit, u64 target)
{
	unit->flowing = false;
	if (target) {
		write_address(unit, TIP_PGD, target);
	} else {
		flush_branches(unit);
		WRITE_BYTES(unit, TIP_PGD);
	}
}

void packet_interrupt(struct unit *unit, u64 ip)
{
	write_address(unit, FUP, ip);
	packet_disable(unit, 0);
}

void packet_ptwrite(struct unit *unit, u64 ip, u64 value, bool wide)
{
	bool with_address = unit->event->attr.config & TERM_FUP_ON_PTW;

	flush_branches(unit);
	write_time(unit);
	WRITE_BYTES(unit, 0x02, 0x12 | wide << 5 | with_address << 7);
	output_write(unit, &value, wide ? 8 : 4);
	if (with_address)
		write_address(unit, FUP, ip);
}

/* PSB to PSBEND: all that a decoder needs to begin here. */
void packet_synchronize(struct unit *unit, u64 ip)
{
	unsigned int period = FIELD_GET(TERM_PSB_PERIOD, unit->event->attr.config);

	flush_branches(unit);
	if (!unit->buffer)
		return;
	unit->buffer->until_psb = SHORTEST_PSB_PERIOD << period;
	unit->buffer->last_ip = 0;
	for (int i = 0; i < 8; i++)
		WRITE_BYTES(unit, 0x02, 0x82);
	write_time(unit);
	WRITE_BYTES(unit, 0x02, 0x03, tsc_khz / 100000, 0); /* CBR */
	if (unit->flowing) {
		write_64_bit_mode(unit);
		/* In full: perf 6.1 expands this address against the one from before the PSB. */
		write_low_words(unit, FUP, ip, 3);
	}
	WRITE_BYTES(unit, 0x02, 0x23);
}
