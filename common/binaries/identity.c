#include "common/binaries/identity.h"

#include "common/base/cursor.h"

#include <gelf.h>
#include <xxhash.h>

Elf *elf_from_fd(int fd)
{
	elf_version(EV_CURRENT);

	AUTO(elf_end) Elf *elf = elf_begin(fd, ELF_C_READ_MMAP, NULL);

	/* ELF_C_FDREAD reads the whole file only where it could not be mapped. */
	if (!elf || elf_kind(elf) != ELF_K_ELF || elf_cntl(elf, ELF_C_FDREAD) != 0)
		return NULL;
	return MOVE(elf);
}

struct build_id build_id_from_notes(const void *notes, size_t size)
{
	for (struct cursor cursor = cursor_over(notes, size); cursor.left;) {
		uint64_t name_size = cursor_u32(&cursor), id_size = cursor_u32(&cursor);
		uint32_t type = cursor_u32(&cursor);
		const char *name = cursor_bytes(&cursor, ALIGN_UP(name_size, 4));
		const void *id = cursor_bytes(&cursor, id_size);

		if (!cursor.failed && type == NT_GNU_BUILD_ID &&
		    name_size == sizeof(ELF_NOTE_GNU) && memcmp(name, ELF_NOTE_GNU, name_size) == 0)
			return build_id_from(id, id_size);
		cursor_bytes(&cursor, -id_size % 4);
	}
	return (struct build_id){0};
}

struct build_id build_id_from_contents(const void *data, size_t size)
{
	struct {
		XXH128_canonical_t hash;
		uint32_t size;
	} id = {.size = htole32((uint32_t)size)};

	XXH128_canonicalFromHash(&id.hash, XXH3_128bits(data, size));
	return build_id_from(&id, sizeof(id));
}

static struct build_id build_id_in_range(Elf *elf, uint64_t offset, uint64_t size)
{
	Elf_Data *data = elf_getdata_rawchunk(elf, (int64_t)offset, size, ELF_T_NHDR);

	return data ? build_id_from_notes(data->d_buf, data->d_size) : (struct build_id){0};
}

struct build_id elf_build_id(Elf *elf)
{
	struct build_id id = {0};
	GElf_Shdr section_header;
	GElf_Phdr segment;

	for (Elf_Scn *section = NULL; !id.size && (section = elf_nextscn(elf, section));)
		if (gelf_getshdr(section, &section_header) && section_header.sh_type == SHT_NOTE)
			id = build_id_in_range(elf, section_header.sh_offset,
					       section_header.sh_size);
	for (int i = 0; !id.size && gelf_getphdr(elf, i, &segment); i++)
		if (segment.p_type == PT_NOTE)
			id = build_id_in_range(elf, segment.p_offset, segment.p_filesz);
	return id;
}

struct build_id elf_content_id(Elf *elf)
{
	size_t size;
	const char *bytes = elf_rawfile(elf, &size);

	return bytes ? build_id_from_contents(bytes, size) : (struct build_id){0};
}

bool elf_has_identity(Elf *elf, const struct build_id *id)
{
	struct build_id own = elf_build_id(elf);
	size_t size = 0;
	uint32_t hashed_size;

	if (build_id_equal(&own, id))
		return true;
	/* A hash ends in the size, which saves reading most files that are not the one. */
	memcpy(&hashed_size, id->bytes + sizeof(XXH128_canonical_t), sizeof(hashed_size));
	if (!elf_rawfile(elf, &size) || le32toh(hashed_size) != (uint32_t)size)
		return false;
	own = elf_content_id(elf);
	return build_id_equal(&own, id);
}

uint64_t file_version(const struct stat *status)
{
	const uint64_t words[] = {status->st_dev, status->st_ino, (uint64_t)status->st_size,
				  (uint64_t)status->st_mtim.tv_sec,
				  (uint64_t)status->st_mtim.tv_nsec};

	return XXH3_64bits(words, sizeof(words)) | 1;
}

struct build_id build_id_from_status(const struct stat *status)
{
	const uint64_t words[] = {file_version(status), (uint64_t)status->st_ctim.tv_sec,
				  (uint64_t)status->st_ctim.tv_nsec};

	return build_id_from_contents(words, sizeof(words));
}

bool file_has_status_id(const char *path, const struct build_id *id)
{
	struct stat status;

	if (stat(path, &status) < 0)
		return false;

	struct build_id own = build_id_from_status(&status);

	return build_id_equal(&own, id);
}
