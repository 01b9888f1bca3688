/*
 * What the fuzz targets for AUX data share. A trace finds CODE_SIZE bytes of code at 0x401000 of
 * the program "/200".
 */
#pragma once

#include "tests/fuzz/fuzz.h"

#include "client/profile/selection.h"
#include "client/profile/trace_feeder.h"
#include "client/views/dump/packet_dump.h"
#include "client/views/script/flow_script.h"
#include "common/perfdata/compose.h"

#include <elf.h>

#define CODE_SIZE 64
#define CODE_OFFSET 0x1000
#define PROGRAM_FD 200

/* libopencsd loses a few bytes at damage and at exit. Nothing else here allocates through C++. */
const char *__lsan_default_suppressions(void); // NOLINT(bugprone-reserved-identifier,cert-*)
const char *__lsan_default_suppressions(void)  // NOLINT(bugprone-reserved-identifier,cert-*)
{
	return "leak:libopencsd\nleak:libstdc++";
}

static inline void place_program(const uint8_t *code)
{
	struct {
		Elf64_Ehdr header;
		Elf64_Phdr segment;
	} elf = {
		.header = {.e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB,
				       EV_CURRENT},
			   .e_type = ET_EXEC,
			   .e_machine = EM_X86_64,
			   .e_version = EV_CURRENT,
			   .e_phoff = sizeof(Elf64_Ehdr),
			   .e_ehsize = sizeof(Elf64_Ehdr),
			   .e_phentsize = sizeof(Elf64_Phdr),
			   .e_phnum = 1},
		.segment = {PT_LOAD, PF_R | PF_X, CODE_OFFSET, 0x401000, 0x401000, CODE_SIZE,
			    CODE_SIZE, 0x1000},
	};
	AUTO_CLOSE int fd = fuzz_file((const uint8_t *)&elf, sizeof(elf));

	if (!file_write_at(fd, code, CODE_SIZE, CODE_OFFSET) || dup2(fd, PROGRAM_FD) < 0)
		abort();
}

static inline void list_packets(const struct trace_decoder *decoder, int fd)
{
	AUTO(perfdata_reader_close) struct perfdata_reader *reader = NULL;
	AUTO(packet_dump_free) struct packet_dump *dump = packet_dump_new(decoder, PACKETS_AS_TEXT);
	struct perfdata_aux_chunks chunks = {0};

	error_free(perfdata_reader_open_fd(dup(fd), "input", &reader));
	if (reader)
		perfdata_reader_list_aux(reader, &chunks);
	VECTOR_EACH(chunk, &chunks)
		error_free(packet_dump_chunk(dump, reader, chunk));
	VECTOR_CLEAR(&chunks);
}

/* Every instruction is in exactly one cell of the profile. */
static inline void check_profile(struct selection *selection, enum frame_detail detail)
{
	AUTO(profile_free)
	struct profile *profile = profile_new(recording_symbols(selection->recording), detail, 0);

	trace_feeder_add_meters(profile);

	AUTO(error_free)
	struct error *error = trace_feeder_read(profile, selection->flow, selection->filter, 0);

	profile_finish(profile);
	if (!error && measures_find(&profile->measures, "instructions")->value !=
			      flow_instructions(selection->flow))
		abort();
}

/* A recording is read once, so `view` picks one way to do it. */
static inline void read_flow(int fd, unsigned view)
{
	AUTO_FREE char *path = xasprintf("/proc/self/fd/%d", fd);
	struct selection_options options = {
		.sources = {&path, 1, 1},
		.reading = {.no_download = true, .symfs = "/proc/self/fd", .threads = 1},
	};
	AUTO(code_tables_free) struct code_tables *code = code_tables_new(&options.reading);
	AUTO_CLEAR(selection_clear) struct selection selection = {0};
	AUTO(error_free)
	struct error *error =
		selection_open(&options, code, &selection) ?: selection_open_flow(&selection, true);

	if (error)
		return;
	view %= 8;
	if (view < 6)
		error_free(flow_script_print(selection.flow, view / 2, view % 2));
	else
		check_profile(&selection, view % 2 ? FRAMES_ADDRESSES : FRAMES_FUNCTIONS);
}

/* One fragment of one buffer, from the PMU of type 8. */
struct aux_input {
	uint32_t aux_type;
	struct cursor info, data;
	int32_t cpu;
	uint64_t flags;
};

static inline void add_record(struct buffer *out, uint32_t type, const void *body, size_t size,
			      const struct record_origin *origin)
{
	size_t start = compose_begin(out, type, 0);

	buffer_add(out, body, size);
	compose_end(out, start, origin);
}

/* As a perf.data pipe in memory, for the caller to close. A tick of the counter is a nanosecond. */
static inline int aux_file(const struct aux_input *input)
{
	const struct record_origin origin = {
		.time = UINT32_MAX, .pid = 100, .tid = 100, .cpu = input->cpu};
	const struct perf_event_attr attr = {.type = 8,
					     .size = sizeof(attr),
					     .sample_period = 1,
					     .sample_type = COMPOSED_SAMPLE_TYPE,
					     .sample_id_all = 1};
	const struct mmap_record mmap = {.pid = 100,
					 .tid = 100,
					 .misc = PERF_RECORD_MISC_USER,
					 .start = 0x401000,
					 .length = 0x1000,
					 .offset = CODE_OFFSET,
					 .path = "/200"};
	const uint64_t header[] = {PERFDATA_MAGIC, 16}, conversion[] = {0, 1, 0};
	const uint64_t aux[] = {0, input->data.left, input->flags};
	const uint64_t chunk[] = {ALIGN_UP(input->data.left, 8), 0, 0, 100ULL << 32,
				  (uint32_t)input->cpu};
	AUTO_CLEAR(buffer_clear) struct buffer file = {0};
	AUTO_CLEAR(buffer_clear) struct buffer info = {0};

	buffer_add_u64(&info, input->aux_type);
	buffer_add(&info, input->info.at, input->info.left);
	buffer_add(&file, header, sizeof(header));
	add_record(&file, RECORD_ATTR, &attr, sizeof(attr), NULL);
	add_record(&file, RECORD_TIME_CONV, conversion, sizeof(conversion), NULL);
	add_record(&file, RECORD_AUXTRACE_INFO, info.data, info.size, NULL);
	compose_mmap(&file, &mmap, &(struct record_origin){.pid = 100, .tid = 100});
	add_record(&file, PERF_RECORD_AUX, aux, sizeof(aux), &origin);
	add_record(&file, RECORD_AUXTRACE, chunk, sizeof(chunk), NULL);
	buffer_add(&file, input->data.at, input->data.left);
	buffer_add_zeros(&file, chunk[0] - input->data.left);
	return fuzz_file((const uint8_t *)file.data, file.size);
}
