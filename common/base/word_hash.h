/* Hashes of a few 64-bit words. One for bytes, such as XXH3, takes three times the instructions. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define HASH_MIX 0x9e3779b97f4a7c15ULL

/* Both halves of the product, so that every bit of either word reaches every bit. */
static inline uint64_t hash_pair(uint64_t a, uint64_t b, uint64_t salt)
{
	unsigned __int128 product = (unsigned __int128)(a ^ salt) * (b ^ (salt >> 32 | salt << 32));

	return (uint64_t)product ^ (uint64_t)(product >> 64);
}

/* Takes one more word into a hash. */
static inline uint64_t hash_add(uint64_t hash, uint64_t word)
{
	return hash_pair(hash, word, HASH_MIX);
}

/* The products don't wait for each other, so this is faster than hash_add for each word. */
static inline uint64_t hash_words(const uint64_t *words, size_t count)
{
	size_t at = count % 2;
	uint64_t salt = 2 * HASH_MIX, hash = hash_pair(at ? words[0] : 0, count, salt);

	for (; at < count; at += 2)
		hash += hash_pair(words[at], words[at + 1], salt += HASH_MIX);
	return hash;
}

#define HASH_WORDS(...)                                                                            \
	hash_words((const uint64_t[]){__VA_ARGS__},                                                \
		   sizeof((const uint64_t[]){__VA_ARGS__}) / sizeof(uint64_t))
