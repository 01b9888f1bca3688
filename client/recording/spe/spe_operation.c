#include "client/recording/spe/spe_operation.h"

#include "common/base/memory.h"

#define IMPLEMENTER_ARM 0x41

/* Bits of an operation packet. */
#define MEMORY_STORES 1
#define BRANCH_IS_CONDITIONAL 1
#define BRANCH_IS_INDIRECT 2
/* Only newer CPUs tell calls and returns from other branches. */
#define BRANCH_ROLE(subclass) ((subclass) >> 3 & 3)
enum { ROLE_CALL = 1, ROLE_RETURN };

const struct operation_fields spe_operation_fields = {
	.kind = true,
	.address = true,
	.source = true,
	.latency = true,
	.target = true,
	.outcomes = (1U << OUTCOMES) - 1,
};

static const uint8_t event_bits[OUTCOMES] = {
	[OUTCOME_L1D_ACCESS] = 2, [OUTCOME_L1D_MISS] = 3,	[OUTCOME_TLB_ACCESS] = 4,
	[OUTCOME_TLB_MISS] = 5,	  [OUTCOME_BRANCH_MISS] = 7,	[OUTCOME_LLC_ACCESS] = 8,
	[OUTCOME_LLC_MISS] = 9,	  [OUTCOME_REMOTE_ACCESS] = 10,
};

/* Of Arm's own cores. */
static const struct {
	enum data_source source;
	enum snoop snoop;
} data_sources[] = {
	[0x0] = {DATA_SOURCE_L1, SNOOP_NONE},
	[0x8] = {DATA_SOURCE_L2, SNOOP_NONE},
	[0x9] = {DATA_SOURCE_L2, SNOOP_PEER}, /* another core */
	[0xa] = {DATA_SOURCE_L3, SNOOP_PEER}, /* this cluster */
	[0xb] = {DATA_SOURCE_L3, SNOOP_HIT},  /* the system's cache */
	[0xc] = {DATA_SOURCE_L3, SNOOP_PEER}, /* another cluster */
	[0xd] = {DATA_SOURCE_REMOTE_CACHE, SNOOP_PEER},
	[0xe] = {DATA_SOURCE_RAM, SNOOP_NONE},
};

/* It is the main id register, in hexadecimal. */
bool spe_knows_data_sources(const char *cpuid)
{
	return cpuid && (strtoull(cpuid, NULL, 16) >> 24 & 0xff) == IMPLEMENTER_ARM;
}

static enum operation_kind kind_of(const struct spe_record *record)
{
	bool indirect = record->subclass & BRANCH_IS_INDIRECT;

	if (!(record->packets & 1U << SPE_OPERATION))
		return OPERATION_UNKNOWN;
	if (record->class == SPE_CLASS_MEMORY)
		return record->subclass & MEMORY_STORES ? OPERATION_STORE : OPERATION_LOAD;
	if (record->class != SPE_CLASS_BRANCH)
		return OPERATION_OTHER;
	if (record->subclass & BRANCH_IS_CONDITIONAL)
		return OPERATION_CONDITIONAL;
	switch (BRANCH_ROLE(record->subclass)) {
	case 0:
		return OPERATION_BRANCH;
	case ROLE_CALL:
		return indirect ? OPERATION_INDIRECT_CALL : OPERATION_CALL;
	case ROLE_RETURN:
		return OPERATION_RETURN;
	default:
		return indirect ? OPERATION_INDIRECT_JUMP : OPERATION_JUMP;
	}
}

struct operation spe_operation(const struct spe_record *record, bool knows_data_sources)
{
	const unsigned first_level = 1U << OUTCOME_L1D_ACCESS | 1U << OUTCOME_L1D_MISS;
	struct operation operation = {
		.kind = kind_of(record),
		.has_address = record->has_data_address,
		.address = record->data_address,
		.latency = record->latency,
		.target = record->target,
	};

	for (enum outcome outcome = 0; outcome < OUTCOMES; outcome++)
		operation.outcomes |= (unsigned)(record->events >> event_bits[outcome] & 1)
				      << outcome;
	if (operation.kind != OPERATION_LOAD)
		return operation;
	if (knows_data_sources && record->packets & 1U << SPE_DATA_SOURCE &&
	    record->data_source < ARRAY_SIZE(data_sources)) {
		operation.source = data_sources[record->data_source].source;
		operation.snoop = data_sources[record->data_source].snoop;
	} else if ((operation.outcomes & first_level) == 1U << OUTCOME_L1D_ACCESS) {
		operation.source = DATA_SOURCE_L1;
	}
	return operation;
}
