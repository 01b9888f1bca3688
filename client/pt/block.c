#include "client/pt/block.h"

#include "common/base/text.h"

#include <Zydis/Zydis.h>
#include <pthread.h>

#define BLOCK_INSTRUCTIONS_MAX 128

struct block_store {
	pthread_mutex_t lock;
	struct flat_map by_location; /* the first of a list of versions */
};

struct block_store *block_store_new(void)
{
	struct block_store *store = NEW(struct block_store);

	pthread_mutex_init(&store->lock, NULL);
	return store;
}

void block_store_free(struct block_store *store)
{
	FLAT_MAP_EACH(slot, &store->by_location) {
		for (struct block *block = slot->pointer, *next; block; block = next) {
			next = block->next_version;
			free(block);
		}
	}
	flat_map_clear(&store->by_location);
	pthread_mutex_destroy(&store->lock);
	free(store);
}

static enum block_end effect_of(const ZydisDecodedInstruction *instruction)
{
	bool far = instruction->meta.branch_type == ZYDIS_BRANCH_TYPE_FAR;
	bool direct = instruction->raw.imm[0].is_relative;

	switch (instruction->mnemonic) {
	case ZYDIS_MNEMONIC_JMP:
		return far ? BLOCK_FAR_JUMP : direct ? BLOCK_JUMP : BLOCK_INDIRECT_JUMP;
	case ZYDIS_MNEMONIC_CALL:
		return far ? BLOCK_FAR_CALL : direct ? BLOCK_CALL : BLOCK_INDIRECT_CALL;
	case ZYDIS_MNEMONIC_RET:
		return far ? BLOCK_FAR_RETURN : BLOCK_RETURN;
	case ZYDIS_MNEMONIC_SYSCALL:
	case ZYDIS_MNEMONIC_SYSENTER:
	case ZYDIS_MNEMONIC_INT:
	case ZYDIS_MNEMONIC_INT1:
	case ZYDIS_MNEMONIC_INT3:
	case ZYDIS_MNEMONIC_VMCALL:
		return BLOCK_FAR_CALL;
	case ZYDIS_MNEMONIC_SYSRET:
	case ZYDIS_MNEMONIC_SYSEXIT:
	case ZYDIS_MNEMONIC_IRET:
	case ZYDIS_MNEMONIC_IRETD:
	case ZYDIS_MNEMONIC_IRETQ:
	case ZYDIS_MNEMONIC_UIRET:
		return BLOCK_FAR_RETURN;
	case ZYDIS_MNEMONIC_VMLAUNCH:
	case ZYDIS_MNEMONIC_VMRESUME:
		return BLOCK_FAR_JUMP;
	case ZYDIS_MNEMONIC_PTWRITE:
		return BLOCK_PTWRITE;
	/* Zydis counts these as conditional branches, but they have no TNT bit. */
	case ZYDIS_MNEMONIC_XBEGIN:
	case ZYDIS_MNEMONIC_XEND:
		return BLOCK_CONTINUES;
	default:
		return instruction->meta.category == ZYDIS_CATEGORY_COND_BR ? BLOCK_CONDITIONAL
									    : BLOCK_CONTINUES;
	}
}

static void decoder_init(ZydisDecoder *decoder, uint8_t bits)
{
	if (bits == 64)
		ZydisDecoderInit(decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
	else if (bits == 32)
		ZydisDecoderInit(decoder, ZYDIS_MACHINE_MODE_LONG_COMPAT_32, ZYDIS_STACK_WIDTH_32);
	else
		ZydisDecoderInit(decoder, ZYDIS_MACHINE_MODE_LONG_COMPAT_16, ZYDIS_STACK_WIDTH_16);
}

/* Fills in the instructions' part of `block`, and their sizes. */
static void decode(struct block *block, const struct code_window *code, uint8_t *sizes)
{
	const struct location *location = block->location;
	uint64_t left = location->size ? location->start + location->size - location->address : 0;
	ZydisDecoder decoder;

	decoder_init(&decoder, block->bits);
	do {
		ZydisDecodedInstruction instruction;
		ZyanStatus status =
			ZydisDecoderDecodeInstruction(&decoder, NULL, code->bytes + block->size,
						      code->size - block->size, &instruction);

		if (!ZYAN_SUCCESS(status)) {
			if (!block->count)
				block->end = status == ZYDIS_STATUS_NO_MORE_DATA ? BLOCK_MISSING
										 : BLOCK_INVALID;
			return;
		}
		sizes[block->count++] = instruction.length;
		block->size += instruction.length;
		block->end = effect_of(&instruction);
		block->displacement = (int32_t)instruction.raw.imm[0].value.s;
	} while (block->end == BLOCK_CONTINUES && block->count < BLOCK_INSTRUCTIONS_MAX &&
		 (!left || block->size < left));
}

static struct block *block_new(const struct location *location, const struct code_window *code,
			       uint8_t bits)
{
	const struct function *function = location->function;
	bool bounded = function->named || location->size;
	uint8_t sizes[BLOCK_INSTRUCTIONS_MAX];
	struct block head = {
		.location = location,
		.owner = bounded ? hash_u64((uintptr_t)function) + location->start
				 : (uintptr_t)function->object,
		.bits = bits,
		.bounded = bounded,
		.starts_function = bounded && location->address == location->start,
		.cold = function->linkage_name && strstr(function->linkage_name, ".cold"),
		.stub = text_ends_with(function->name, "@plt"),
	};

	head.switches_task = head.starts_function && text_equal(function->name, "__switch_to");
	decode(&head, code, sizes);

	struct block *block = xmalloc(sizeof(head) + head.count + head.size);

	*block = head;
	memcpy(block->data, sizes, head.count);
	memcpy(block->data + head.count, code->bytes, head.size);
	return block;
}

static bool block_equal(const struct block *a, const struct block *b)
{
	return a->bits == b->bits && a->end == b->end && a->size == b->size &&
	       memcmp(block_code(a), block_code(b), a->size) == 0;
}

const struct block *block_store_get(struct block_store *store, const struct location *location,
				    const struct code_window *code, uint8_t bits)
{
	struct block *fresh = block_new(location, code, bits);

	pthread_mutex_lock(&store->lock);

	struct block *first = flat_map_get_pointer(&store->by_location, (uintptr_t)location);
	struct block *block = first;

	while (block && !block_equal(block, fresh))
		block = block->next_version;
	if (!block) {
		block = MOVE(fresh);
		block->next_version = first;
		flat_map_put_pointer(&store->by_location, (uintptr_t)location, block);
	}
	pthread_mutex_unlock(&store->lock);
	free(fresh);
	return block;
}
