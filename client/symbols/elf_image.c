#include "client/symbols/elf_image.h"

#include "client/symbols/input_file.h"
#include "common/base/text.h"
#include "common/base/units.h"
#include "common/binaries/identity.h"

#include <lzma.h>

#define UNPACKED_SIZE_MAX (512 * MIB)

static Elf *map_elf(const char *path)
{
	AUTO_CLOSE int fd = input_file_open(path);

	return fd < 0 ? NULL : elf_from_fd(fd);
}

static bool holds(const struct elf_image *image, uint64_t offset, uint64_t size)
{
	return offset <= image->size && size <= image->size - offset;
}

static void survey_sections(struct elf_image *image)
{
	bool has_empty_code = false;
	Elf_Scn *section = NULL;
	GElf_Shdr header;
	const char *name;

	while ((section = elf_image_next_section(image, section, &header, &name))) {
		if (header.sh_type == SHT_NOBITS)
			has_empty_code |= (header.sh_flags & SHF_EXECINSTR) != 0;
		else if (!holds(image, header.sh_offset, header.sh_size))
			image->damaged = true;
		else if (header.sh_type == SHT_SYMTAB)
			image->symtab_size = header.sh_size;
		else if (text_equal(name, ".debug_info") || text_equal(name, ".zdebug_info"))
			image->has_dwarf = true;
	}
	/* A separate debug file keeps the headers of the code, but not its bytes. */
	image->has_code = !has_empty_code;
	if (!holds(image, image->header.e_shoff,
		   (uint64_t)image->header.e_shnum * image->header.e_shentsize))
		image->damaged = true;
}

static struct elf_image *survey(Elf *elf, const char *path, void *unpacked)
{
	struct elf_image *image = NEW(struct elf_image);
	size_t count = 0;

	*image = (struct elf_image){.elf = elf, .path = xstrdup(path), .unpacked = unpacked};
	image->bytes = (const uint8_t *)elf_rawfile(elf, &image->size);
	if (!image->bytes || !gelf_getehdr(elf, &image->header)) {
		elf_image_free(image);
		return NULL;
	}
	image->build_id = elf_build_id(elf);
	survey_sections(image);
	if (image->has_code)
		image->loaded = loaded_elf_open(elf);
	elf_getphdrnum(elf, &count);
	for (size_t i = 0; i < count; i++) {
		GElf_Phdr segment;

		if (!gelf_getphdr(elf, (int)i, &segment))
			break;
		if (segment.p_type == PT_GNU_EH_FRAME) {
			image->frame_index_address = segment.p_vaddr;
			image->frame_index = loaded_elf_bytes(&image->loaded, segment.p_vaddr);
		}
		if (segment.p_type != PT_LOAD)
			continue;
		VECTOR_PUSH(&image->segments, segment);
		if (image->has_code && !holds(image, segment.p_offset, segment.p_filesz))
			image->damaged = true;
	}
	return image;
}

struct elf_image *elf_image_from_memory(void *bytes, size_t size, const char *label)
{
	Elf *elf;

	elf_version(EV_CURRENT);
	elf = elf_memory(bytes, size);
	if (elf)
		return survey(elf, label, bytes);
	free(bytes);
	return NULL;
}

struct elf_image *elf_image_unpack(struct cursor packed, const char *label)
{
	AUTO_CLEAR(buffer_clear) struct buffer out = {0};
	lzma_stream stream = LZMA_STREAM_INIT;
	lzma_ret result = lzma_stream_decoder(&stream, UNPACKED_SIZE_MAX, 0);

	stream.next_in = packed.at;
	stream.avail_in = packed.left;
	while (result == LZMA_OK && out.size < UNPACKED_SIZE_MAX) {
		stream.next_out = buffer_reserve(&out, 256 * KIB);
		stream.avail_out = 256 * KIB;
		result = lzma_code(&stream, LZMA_FINISH);
		out.size = stream.total_out;
	}
	lzma_end(&stream);
	return result == LZMA_STREAM_END ? elf_image_from_memory(MOVE(out.data), out.size, label)
					 : NULL;
}

struct elf_image *elf_image_open(const char *path)
{
	AUTO_CLEAR(buffer_clear) struct buffer packed = {0};
	Elf *elf = map_elf(path);

	if (elf)
		return survey(elf, path, NULL);
	if (text_ends_with(path, ".xz") && input_file_read(path, &packed))
		return elf_image_unpack(cursor_over(packed.data, packed.size), path);
	return NULL;
}

void elf_image_free(struct elf_image *image)
{
	if (!image)
		return;
	elf_end(image->elf);
	VECTOR_CLEAR(&image->segments);
	loaded_elf_clear(&image->loaded);
	free(image->unpacked);
	free(image->path);
	free(image);
}

Elf *elf_image_reopen(const struct elf_image *image)
{
	Elf *elf =
		image->unpacked ? elf_memory(image->unpacked, image->size) : map_elf(image->path);
	struct build_id id = elf ? elf_build_id(elf) : image->build_id;

	if (memcmp(&id, &image->build_id, sizeof(id)) == 0)
		return elf;
	elf_end(elf);
	return NULL;
}

Elf_Scn *elf_image_next_section(const struct elf_image *image, Elf_Scn *section, GElf_Shdr *header,
				const char **name)
{
	size_t names;

	section = elf_nextscn(image->elf, section);
	if (!section || !gelf_getshdr(section, header) || elf_getshdrstrndx(image->elf, &names) < 0)
		return NULL;
	*name = elf_strptr(image->elf, names, header->sh_name) ?: "";
	return section;
}

Elf_Scn *elf_image_section(const struct elf_image *image, const char *name, GElf_Shdr *header)
{
	Elf_Scn *section = NULL;
	const char *found;

	while ((section = elf_image_next_section(image, section, header, &found)))
		if (header->sh_type != SHT_NOBITS && text_equal(found, name))
			break;
	return section;
}

struct cursor elf_image_section_bytes(const struct elf_image *image, const char *name)
{
	GElf_Shdr header;

	if (!elf_image_section(image, name, &header) ||
	    !holds(image, header.sh_offset, header.sh_size))
		return cursor_over(NULL, 0);
	return cursor_over(image->bytes + header.sh_offset, header.sh_size);
}

struct cursor elf_image_bytes_at(const struct elf_image *image, uint64_t address)
{
	VECTOR_EACH(segment, &image->segments) {
		uint64_t skipped = address - segment->p_vaddr, offset = segment->p_offset + skipped;

		if (image->has_code && skipped < segment->p_filesz && offset < image->size)
			return cursor_over(image->bytes + offset,
					   MIN(segment->p_filesz - skipped, image->size - offset));
	}
	return cursor_over(NULL, 0);
}

const GElf_Phdr *elf_image_segment_of(const struct elf_image *image, uint64_t offset)
{
	VECTOR_EACH(segment, &image->segments)
		if (offset - segment->p_offset < segment->p_filesz)
			return segment;
	return NULL;
}
