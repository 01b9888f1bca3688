/* Build ids of files: the note where there is one, else a hash of the contents. */
#pragma once

#include "common/base/buffer.h"
#include "common/base/build_id.h"
#include "common/base/error.h"

#include <libelf.h>

DEFINE_CLEANUP(Elf, elf_end)

/* Maps the file, whose descriptor may then be closed. NULL unless it is ELF. */
Elf *elf_from_fd(int fd);

/* The file's note, from its sections or its segments. Size 0 when it has none. */
struct build_id elf_build_id(Elf *elf);
/* Whether this is the file that `id` names, by its note or by its contents. */
bool elf_has_identity(Elf *elf, const struct build_id *id);

/* The GNU build id among raw notes, such as /sys/kernel/notes. Size 0 when there is none. */
struct build_id build_id_from_notes(const void *notes, size_t size);
/* An id for something that has no note. */
struct build_id build_id_from_contents(const void *data, size_t size);

/*
 * What gives a copy of the file a note with this id, which stock perf insists on: `header`
 * overwrites its start and `tail` is added to its end. No code or data moves.
 */
struct error *elf_stamp(Elf *elf, const struct build_id *id, struct buffer *header,
			struct buffer *tail) MUST_USE;
