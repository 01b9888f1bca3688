/*
 * The benchmark's yardstick: libipt's block decoder, and nothing else, over a perf.data file of
 * one thread. Prints the number of instructions.
 */
#include <fcntl.h>
#include <intel-pt.h>
#include <linux/perf_event.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#define RECORD_AUXTRACE 71

/* Adds the file's mappings to the image, and joins its trace at config->end. */
static void read_records(const uint8_t *file, struct pt_image *image, struct pt_config *config)
{
	const uint64_t *header = (const uint64_t *)file;
	struct pt_image_section_cache *sections = pt_iscache_alloc(NULL);

	for (const uint8_t *at = file + header[5]; at < file + header[5] + header[6];) {
		const struct perf_event_header *record = (const struct perf_event_header *)at;
		const uint64_t *words = (const uint64_t *)(record + 1);

		at += record->size;
		if (record->type == PERF_RECORD_MMAP2) {
			int section = pt_iscache_add_file(sections, (const char *)(words + 8),
							  words[3], words[2], words[1]);

			if (section > 0)
				pt_image_add_cached(image, sections, section, NULL);
		} else if (record->type == RECORD_AUXTRACE) {
			memcpy(config->end, at, words[0]);
			config->end += words[0];
			at += words[0];
		}
	}
}

int main(int argc, char **argv)
{
	int fd = argc == 2 ? open(argv[1], O_RDONLY) : -1;

	if (fd < 0)
		return 2;

	size_t size = (size_t)lseek(fd, 0, SEEK_END);
	struct pt_config config = {.size = sizeof(config)};
	struct pt_image *image = pt_image_alloc(NULL);
	unsigned long instructions = 0;

	config.begin = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	config.end = config.begin;
	read_records(mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, 0), image, &config);

	struct pt_block_decoder *decoder = pt_blk_alloc_decoder(&config);

	pt_blk_set_image(decoder, image);

	int status = pt_blk_sync_forward(decoder);

	while (status >= 0) {
		struct pt_block block = {0};
		struct pt_event event;

		status = status & pts_event_pending ? pt_blk_event(decoder, &event, sizeof(event))
						    : pt_blk_next(decoder, &block, sizeof(block));
		instructions += block.ninsn;
	}
	printf("%lu\n", instructions);
	return status != -pte_eos;
}
