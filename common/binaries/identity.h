/* Build ids of files: the note where there is one, else a hash of the contents or the inode. */
#pragma once

#include "common/base/build_id.h"
#include "common/base/memory.h"

#include <libelf.h>
#include <sys/stat.h>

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
/* The id that the whole file would get that way. */
struct build_id elf_content_id(Elf *elf);

/* Changes with a file's size or time of modification, but not when it is deleted. Never 0. */
uint64_t file_version(const struct stat *status);
/* An id for a file that is too large or too slow to read. It fits while the file is untouched. */
struct build_id build_id_from_status(const struct stat *status);
bool file_has_status_id(const char *path, const struct build_id *id);
