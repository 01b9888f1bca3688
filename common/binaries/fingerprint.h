/*
 * Tells apart ELF files that share a build id. patchelf moves code and keeps the id, linkers leave
 * names out of it, and a patch to the code does not renew it. Stripping alone changes no name that
 * is left, so a stripped file agrees with its original.
 */
#pragma once

#include "common/base/build_id.h"

#include <libelf.h>

struct fingerprint {
	uint64_t layout;  /* the loadable segments and the dynamic symbols */
	uint64_t symbols; /* the functions in the symbol table; 0 without a table */
	uint64_t code;	  /* 0 if it has not been worked out */
	uint64_t detail;  /* of two files that agree, the one with more gives better names */
};

/* Without `code`, which takes reading most of the file. */
struct fingerprint elf_fingerprint(Elf *elf);
/* Never 0. */
uint64_t elf_code_digest(Elf *elf);

/* Whether either file can stand for the other, by all that is known of both. */
bool fingerprints_agree(const struct fingerprint *a, const struct fingerprint *b);
