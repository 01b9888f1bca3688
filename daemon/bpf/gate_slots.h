/* The programs that can run at a sample, in their order. Each passes on to the next slot. */
#pragma once

enum gate_slot {
	GATE_STACK_READER,
	GATE_FRAME_READER,
	GATE_SLOT_COUNT,
};
