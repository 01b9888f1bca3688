/*
 * Estimates the TSC from a trace's timing packets. A TSC packet gives it, and a TMA ties it to the
 * crystal clock. MTC packets then count the crystal's ticks, and CYC packets the core's cycles.
 */
#pragma once

#include <intel-pt.h>
#include <stdbool.h>

/* How the CPU's clocks relate. A ratio that the file does not give is 0. */
struct clock_rates {
	uint32_t tsc_ticks, crystal_ticks; /* in the same time */
	uint8_t mtc_shift;		   /* an MTC has the crystal's count from this bit up */
	uint8_t tsc_ratio;		   /* to the bus clock */
};

/* All but `rates` start as zeros. Times are in ticks of the TSC. */
struct packet_clock {
	struct clock_rates rates;
	uint64_t counter;   /* the estimate; 0 until a TSC packet */
	uint8_t core_ratio; /* to the bus clock */

	uint64_t crystal_base;	/* the time of the crystal's tick that the TMA named */
	uint64_t crystal_ticks; /* since then */
	uint32_t crystal;	/* the low bits of its count */
	uint8_t crystal_bits;	/* how many are known; 0 from a TSC until its TMA */

	uint64_t cycle_base, cycles; /* a time, and the cycles since */
	uint64_t last_cyc;	     /* the time of the last CYC, which the next one counts from */
};

/* Takes in a TSC, TMA, MTC, CYC or CBR packet. */
void packet_clock_advance(struct packet_clock *clock, const struct pt_packet *packet);
