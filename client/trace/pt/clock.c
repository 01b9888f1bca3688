#include "client/trace/pt/clock.h"

#include "common/base/memory.h"

#define MTC_BITS 8
#define TMA_BITS 16

static void set_time(struct packet_clock *clock, uint64_t counter)
{
	clock->counter = clock->cycle_base = counter;
	clock->cycles = 0;
}

static void take_mtc(struct packet_clock *clock, uint8_t count)
{
	const struct clock_rates *rates = &clock->rates;
	uint32_t crystal = (uint32_t)count << rates->mtc_shift;

	if (!clock->crystal_bits || !rates->crystal_ticks || !rates->tsc_ticks)
		return;
	clock->crystal_ticks += (crystal - clock->crystal) & ((1U << clock->crystal_bits) - 1);
	clock->crystal = crystal;
	clock->crystal_bits = rates->mtc_shift + MTC_BITS;
	set_time(clock, clock->crystal_base +
				clock->crystal_ticks * rates->tsc_ticks / rates->crystal_ticks);
}

static void take_cyc(struct packet_clock *clock, uint64_t cycles)
{
	if (!clock->counter || !clock->core_ratio || !clock->rates.tsc_ratio)
		return;

	/* With a threshold, an MTC may come without a CYC. Its time covers some of these cycles. */
	uint64_t covered = (clock->cycle_base - MIN(clock->last_cyc, clock->cycle_base)) *
			   clock->core_ratio / clock->rates.tsc_ratio;

	clock->cycles += cycles - MIN(cycles, covered);
	clock->counter = clock->last_cyc =
		clock->cycle_base + clock->cycles * clock->rates.tsc_ratio / clock->core_ratio;
}

void packet_clock_advance(struct packet_clock *clock, const struct pt_packet *packet)
{
	const __typeof__(packet->payload) *payload = &packet->payload;

	if (packet->type == ppt_tsc) {
		set_time(clock, payload->tsc.tsc);
		clock->last_cyc = clock->counter;
		clock->crystal_bits = 0;
	} else if (packet->type == ppt_tma && clock->counter) {
		clock->crystal_base = clock->cycle_base - payload->tma.fc;
		clock->crystal_ticks = 0;
		clock->crystal = payload->tma.ctc;
		clock->crystal_bits = (uint8_t)MIN(clock->rates.mtc_shift + MTC_BITS, TMA_BITS);
	} else if (packet->type == ppt_mtc) {
		take_mtc(clock, payload->mtc.ctc);
	} else if (packet->type == ppt_cyc) {
		take_cyc(clock, payload->cyc.value);
	} else if (packet->type == ppt_cbr) {
		set_time(clock, clock->counter);
		clock->core_ratio = payload->cbr.ratio;
	}
}
