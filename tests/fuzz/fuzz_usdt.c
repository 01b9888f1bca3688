/* An ELF file's USDT notes, all the way to the definitions that the kernel would get. */
#include "common/binaries/identity.h"
#include "common/probes/fetch.h"
#include "common/probes/site_search.h"
#include "common/probes/usdt.h"
#include "tests/fuzz/fuzz.h"

static void define(Elf *elf, const char *name)
{
	AUTO_CLEAR(probe_sites_clear) struct probe_sites sites = {0};
	AUTO_CLEAR(strings_clear) struct strings texts = {0}, warnings = {0};
	AUTO(error_free) struct error *error = probe_sites_find(elf, NULL, name, true, &sites);

	if (error)
		return;
	VECTOR_EACH(site, &sites)
		if (!probe_site_is_sound(site))
			abort();
	error = fetch_compose(&(struct fetch_request){&(struct probe_values){0}, &sites, true},
			      &texts, &warnings);
	/* These would end the definition, and let the file write the next command. */
	VECTOR_EACH(text, &texts)
		if (strpbrk(*text, "\n#;"))
			abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO_CLOSE int fd = fuzz_file(data, size);
	AUTO(elf_end) Elf *elf = elf_from_fd(fd);
	AUTO_CLEAR(usdt_notes_clear) struct usdt_notes notes = {0};

	if (!elf)
		return 0;
	usdt_notes_read(elf, &notes);
	for (size_t i = 0; i < MIN(notes.count, 8); i++)
		define(elf, notes.items[i].name);
	define(elf, "shop:missing");
	return 0;
}
