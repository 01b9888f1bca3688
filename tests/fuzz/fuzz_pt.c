/*
 * The whole Intel PT path. The input is CODE_SIZE bytes of machine code, then a perf.data file,
 * which finds that code at 0x401000 of the program "/200".
 */
#include "tests/fuzz/fuzz.h"

#include "client/trace/pt/call_profile.h"
#include "client/views/script/flow_script.h"
#include "client/views/dump/packet_dump.h"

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

/* Every instruction is in exactly one node of the call tree. */
static void check_profile(struct flow *flow, enum step_detail detail)
{
	AUTO_CLEAR(call_profile_clear) struct call_profile profile = {0};
	AUTO(error_free) struct error *error = call_profile_build(flow, detail, &profile);
	uint64_t instructions = 0;

	VECTOR_EACH(node, &profile.tree.nodes)
		instructions += node->self.instructions;
	if (!error && instructions != flow_summary(flow)->instructions)
		abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	if (size < CODE_SIZE || !freopen("/dev/null", "w", stdout))
		return 0;
	place_program(data);

	AUTO_CLOSE int fd = fuzz_file(data + CODE_SIZE, size - CODE_SIZE);
	AUTO_FREE char *path = xasprintf("/proc/self/fd/%d", fd);
	struct reading_options options = {
		.no_download = true, .symfs = "/proc/self/fd", .threads = 1};
	AUTO(recording_free) struct recording *recording = NULL;

	count_packets(path);
	error_free(recording_open(&options, NULL, &path, 1, &recording));
	if (!recording)
		return 0;

	AUTO(flow_free) struct flow *flow = flow_new(recording);
	/* A recording is read once, so the code's last byte picks the view. */
	unsigned view = data[CODE_SIZE - 1] % 8;

	if (view < 6)
		error_free(flow_script_print(flow, view / 2, view % 2));
	else
		check_profile(flow, view % 2 ? STEPS_BY_BLOCK : STEPS_BY_FUNCTION);
	return 0;
}
