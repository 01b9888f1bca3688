/*
 * The bytes of Arm's Statistical Profiling Extension. A record describes one sampled operation in
 * a few packets, and depends on no other, so decoding can begin at any record.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The most that the architecture allows, padding included. */
#define SPE_RECORD_SIZE_MAX 2048

enum spe_packet_kind {
	SPE_PADDING,
	SPE_END,
	SPE_TIMESTAMP, /* which also ends the record */
	SPE_EVENTS,
	SPE_DATA_SOURCE,
	SPE_CONTEXT,
	SPE_OPERATION,
	SPE_ADDRESS,
	SPE_COUNTER,
	SPE_PACKET_KINDS,
};

/* The indexes of the last three kinds. */
enum { SPE_CLASS_OTHER, SPE_CLASS_MEMORY, SPE_CLASS_BRANCH };
enum { SPE_ADDRESS_PC, SPE_ADDRESS_TARGET, SPE_ADDRESS_DATA, SPE_ADDRESS_PHYSICAL };
enum { SPE_LATENCY_TOTAL, SPE_LATENCY_ISSUE, SPE_LATENCY_TRANSLATION };

enum spe_status {
	SPE_WHOLE,
	SPE_CUT_SHORT, /* the bytes end within it */
	SPE_DAMAGED,
};

struct spe_packet {
	enum spe_packet_kind kind;
	unsigned index, size;
	uint64_t payload;
};

/* A field is 0 when the record lacks its packet. */
struct spe_record {
	size_t size;
	unsigned packets; /* 1 << each enum spe_packet_kind */
	uint64_t pc, target, data_address;
	bool kernel, has_data_address;
	uint8_t class, subclass;
	uint64_t events, data_source;
	uint32_t context; /* Linux puts the thread's id there, if it is built to */
	uint32_t latency; /* in cycles, from dispatch to completion */
	uint64_t counter; /* its timestamp */
};

/* For these two, `size` is at least 1. A record does not start with padding. */
enum spe_status spe_packet_read(const uint8_t *bytes, size_t size, struct spe_packet *ret);
enum spe_status spe_record_read(const uint8_t *bytes, size_t size, struct spe_record *ret);

/* After damage, or in a buffer that has wrapped: where the first whole record is, or `size`. */
size_t spe_record_find(const uint8_t *bytes, size_t size);
/* The virtual address in an address packet, without the exception level or the tag. */
uint64_t spe_virtual_address(uint64_t payload);
