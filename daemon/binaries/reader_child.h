/*
 * A reader is a child that opens and reads targets' files for the daemon: tracerd itself, run
 * again. On a dead mount, even closing a file can block a process beyond the reach of SIGKILL, so
 * the daemon holds only O_PATH descriptors and leaves the rest to readers, which it can do without.
 * A reader has the daemon's privileges and parses nothing; for that it starts an inspector.
 */
#pragma once

#include "daemon/binaries/inspector_protocol.h"

/* When this is the first argument, main returns reader_child_main() and does nothing else. */
#define READER_FLAG "--reader"

/* What a reader does by itself. A lookup gives a struct found_file, and its descriptor. */
enum reader_task {
	READER_LOOKUP_MAPPING = INSPECTION_COUNT, /* struct mapping_lookup, and the path */
	READER_LOOKUP_PATH,			  /* a pid of 4 bytes, and the path */
	READER_LOOKUP_NAME,			  /* a directory; the name */
	/* A file; an offset and a size -> the offset after any hole there, and bytes up to the
	   next. */
	READER_READ,
	/* A file, and its copy if any; struct sparse_copy -> the same, some way further on. */
	READER_COPY,
	READER_CLONE, /* a file and its copy, which is to share its blocks */
};

int reader_child_main(void);
