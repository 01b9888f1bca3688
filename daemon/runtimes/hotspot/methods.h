/* The names, files and lines of a VM's methods, by the address of their Method. */
#pragma once

#include "common/base/flat_map.h"
#include "daemon/runtimes/hotspot/reuse.h"

struct java_method {
	struct tenancy tenancy;
	uint64_t bytecodes; /* their address */
	uint64_t loader;    /* its class is unloaded when that goes */
	uint32_t bytecode_size;
	uint32_t file, lines, size; /* offsets in `texts`, and its size */
	char texts[];		    /* the name, the file, the line table */
};

/* All zeros is empty. */
struct method_table {
	struct flat_map methods;
	size_t bytes;
	/* Class loaders that have outlived the unloading with this count. */
	struct flat_map surviving_loaders;
	uint64_t unloaded;
};

void method_table_clear(struct method_table *table);
/* The method that was there at `time`, or NULL if that is uncertain. Valid until the next call. */
const struct java_method *method_table_find(struct method_table *table, struct reuse_watch *watch,
					    uint64_t address, uint64_t time);
/*
 * The same for a method of an nmethod that was there at `time`, and has outlived any unloading
 * since. It has kept its methods from being unloaded.
 */
const struct java_method *method_table_find_held(struct method_table *table,
						 struct reuse_watch *watch, uint64_t address,
						 uint64_t time);
/* `index` is a bytecode's offset. A NULL method gives the unknown frame. */
struct language_frame java_method_frame(const struct java_method *method, uint32_t major_version,
					uint32_t index);
