/*
 * An open-addressed table from a 64-bit key to a non-zero word, for lookups that run once a
 * sample or once a frame. Everything else uses uthash. All zeros is empty.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct flat_slot {
	uint64_t key;
	union {
		uint64_t value; /* 0: the slot is free */
		void *pointer;
	};
};

struct flat_map {
	struct flat_slot *slots;
	size_t capacity; /* 0, or a power of two */
	size_t count;
};

static inline uint64_t hash_u64(uint64_t value)
{
	value = (value ^ (value >> 32)) * 0x9e3779b97f4a7c15ULL;
	return value ^ (value >> 29);
}

static inline struct flat_slot flat_map_find(const struct flat_map *map, uint64_t key)
{
	if (!map->capacity)
		return (struct flat_slot){0};
	for (size_t i = hash_u64(key);; i++) {
		const struct flat_slot *slot = &map->slots[i & (map->capacity - 1)];

		if (!slot->value || slot->key == key)
			return *slot;
	}
}

/* 0 or NULL when the key is absent. */
static inline uint64_t flat_map_get(const struct flat_map *map, uint64_t key)
{
	return flat_map_find(map, key).value;
}

static inline void *flat_map_get_pointer(const struct flat_map *map, uint64_t key)
{
	return flat_map_find(map, key).pointer;
}

void flat_map_put(struct flat_map *map, uint64_t key, uint64_t value);
void flat_map_put_pointer(struct flat_map *map, uint64_t key, void *pointer);
void flat_map_remove(struct flat_map *map, uint64_t key);
void flat_map_clear(struct flat_map *map);

/* The map must not change during the walk. */
#define FLAT_MAP_EACH(slot, map)                                                                   \
	for (struct flat_slot *slot = flat_map_next(map, NULL); slot;                              \
	     (slot) = flat_map_next(map, slot))

struct flat_slot *flat_map_next(const struct flat_map *map, const struct flat_slot *previous);
