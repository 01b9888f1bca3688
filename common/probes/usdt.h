/* The statically defined probes of an ELF file, which <sys/sdt.h> describes in notes. */
#pragma once

#include "common/probes/site.h"

/* One place of a probe, which may have several. */
struct usdt_note {
	char *name;		     /* PROVIDER:NAME */
	char *operands;		     /* in the assembler's syntax, with blanks between them */
	uint64_t address, semaphore; /* as the file was linked; the second may be 0 */
};

struct usdt_notes {
	struct usdt_note *items;
	size_t count, capacity;
};

/* Appends the well-formed ones, by name. */
void usdt_notes_read(Elf *elf, struct usdt_notes *out);
void usdt_notes_clear(struct usdt_notes *notes);

/* Sets the site's arguments. `debug`, which may be NULL, helps to find global variables. */
void usdt_parse_operands(Elf *elf, Elf *debug, const struct usdt_note *note,
			 struct probe_site *site);

/* `name` may leave out a provider that goes without saying, and have "-" for "__". */
struct error *usdt_find_sites(Elf *elf, Elf *debug, const char *name, struct probe_sites *out)
	MUST_USE;
