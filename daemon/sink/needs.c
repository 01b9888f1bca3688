#include "daemon/sink/needs.h"

#include "common/binaries/jit.h"
#include "daemon/binaries/catalog.h"

void needs_clear(struct needs *needs)
{
	FLAT_MAP_EACH(slot, &needs->modules)
		module_unref(slot->pointer);
	flat_map_clear(&needs->modules);
}

void needs_add_module(struct needs *needs, struct module *module)
{
	if (flat_map_get(&needs->modules, (uintptr_t)module))
		return;
	flat_map_put_pointer(&needs->modules, (uintptr_t)module, module_ref(module));
	if (!module->binding || !module->build_id.size)
		return;
	binary_pin(module->binding);
	/* The file holds one pin for an id, but a second binary with it may be the better copy. */
	if (notes_list_binary(perfdata_writer_notes(needs->writer), &module->build_id))
		catalog_unpin(needs->catalog, &module->build_id);
	else
		perfdata_writer_note_binary(needs->writer, &module->build_id);
}

static void add_claims(struct needs *needs, const struct address_space *user)
{
	for (size_t i = user->count; i-- && user->mappings[i].start >= JIT_CLAIM_ADDRESS;)
		needs_add_module(needs, user->mappings[i].module);
}

void needs_look_up(struct needs *needs, const struct address_space *user,
		   const struct address_space *kernel, uint64_t address)
{
	const struct mapping *mapping = user ? address_space_find(user, address) : NULL;

	if (!mapping)
		mapping = address_space_find(kernel, address);
	else if (jit_module_is_memory(mapping->module))
		add_claims(needs, user);
	if (!mapping)
		return;
	needs_add_module(needs, mapping->module);
	needs->start = mapping->start;
	needs->length = mapping->end - mapping->start;
	needs->user_version = user ? user->version : 0;
	needs->kernel_version = kernel->version;
}
