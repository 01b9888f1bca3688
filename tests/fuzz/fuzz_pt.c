/*
 * The whole Intel PT path. The input is CODE_SIZE bytes of machine code, then a perf.data file,
 * which finds that code at 0x401000 of the program "/200".
 */
#include "tests/fuzz/fuzz.h"

#include "client/profile/selection.h"
#include "client/profile/trace_feeder.h"
#include "client/views/dump/packet_dump.h"
#include "client/views/script/flow_script.h"

#include <elf.h>

#define CODE_SIZE 64
#define CODE_OFFSET 0x1000
#define PROGRAM_FD 200

static void place_program(const uint8_t *code)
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

static void count_packets(const char *path)
{
	AUTO(perfdata_reader_close) struct perfdata_reader *reader = NULL;
	AUTO(packet_dump_free) struct packet_dump *dump = packet_dump_new(PACKETS_AS_TEXT);
	struct perfdata_aux_chunks chunks = {0};

	error_free(perfdata_reader_open(path, &reader));
	if (reader)
		perfdata_reader_list_aux(reader, &chunks);
	VECTOR_EACH(chunk, &chunks)
		error_free(packet_dump_chunk(dump, reader, chunk));
	VECTOR_CLEAR(&chunks);
}

/* Every instruction is in exactly one cell of the profile. */
static void check_profile(struct selection *selection, enum frame_detail detail)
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

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	if (size < CODE_SIZE || !freopen("/dev/null", "w", stdout))
		return 0;
	place_program(data);

	AUTO_CLOSE int fd = fuzz_file(data + CODE_SIZE, size - CODE_SIZE);
	AUTO_FREE char *path = xasprintf("/proc/self/fd/%d", fd);
	struct selection_options options = {
		.sources = {&path, 1, 1},
		.reading = {.no_download = true, .symfs = "/proc/self/fd", .threads = 1},
	};
	AUTO(code_tables_free) struct code_tables *code = code_tables_new(&options.reading);
	AUTO_CLEAR(selection_clear) struct selection selection = {0};

	count_packets(path);

	AUTO(error_free)
	struct error *error =
		selection_open(&options, code, &selection) ?: selection_open_flow(&selection, true);

	if (error)
		return 0;

	/* A recording is read once, so the code's last byte picks the view. */
	unsigned view = data[CODE_SIZE - 1] % 8;

	if (view < 6)
		error_free(flow_script_print(selection.flow, view / 2, view % 2));
	else
		check_profile(&selection, view % 2 ? FRAMES_ADDRESSES : FRAMES_FUNCTIONS);
	return 0;
}
