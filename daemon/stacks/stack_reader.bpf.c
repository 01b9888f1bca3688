/*
 * Runs at each sample, and copies what unwinding will need and the kernel's own copy will lack.
 * For most samples that is nothing. The limits of stacks that it works out decide only what is
 * copied: every byte that it sends was at its address at the moment of the sample.
 */
#include "daemon/bpf/gate_slots.h"
#include "daemon/bpf/program.bpf.h"
#include "daemon/stacks/stack_pieces.h"

#include <asm/ptrace.h>
#include <linux/bpf_perf_event.h>

#define PRIVILEGE_LEVEL 3 /* the bits of CS that are 0 in the kernel */
#define USER_CS_64 0x33
#define USER_ADDRESS_END (1ULL << 56)
#define PAGE_OF(address) ((address) & ~(uint64_t)(STACK_PAGE_SIZE - 1))
#define COPIED_PAGES_MAX 16
/* The kernel shortens a copy of nearly 64K to make room for the other fields. */
#define COPIED_SIZE_SURE 61440
#define SENT_SLOTS 4096
#define LANES 4

/* Go's runtime.g begins like this in every version. */
struct goroutine {
	uint64_t stack_start, stack_end, guards[2], panic, defer, thread, saved_sp, saved_ip;
};

/* The offsets of `curg` in runtime.m: from Go 1.25 on, and before. */
#define THREAD_GOROUTINE_NEW 184
#define THREAD_GOROUTINE_OLD 192

const volatile struct stack_reader_settings settings;

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
} pieces SEC(".maps");

/* A record here asks the daemon for a larger ring. */
struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, STACK_PAGE_SIZE);
} bell SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_PROG_ARRAY);
	__uint(max_entries, GATE_SLOT_COUNT);
	__uint(key_size, sizeof(uint32_t));
	__uint(value_size, sizeof(uint32_t));
} gate SEC(".maps");

/* The pages that were sent lately, by their checksums. */
struct sent_page {
	uint64_t checksum, time;
};

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, SENT_SLOTS);
	__type(key, uint32_t);
	__type(value, struct sent_page);
} sent SEC(".maps");

struct draft {
	struct stack_page page;
	struct stack_sample sample;
};

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, uint32_t);
	__type(value, struct draft);
} drafts SEC(".maps");

struct span {
	uint64_t start, end;
};

static __always_inline uint64_t user_word(uint64_t address)
{
	uint64_t word;

	bpf_probe_read_user(&word, sizeof(word), (const void *)address);
	return word;
}

static __always_inline uint64_t kernel_word(uint64_t address)
{
	uint64_t word;

	bpf_probe_read_kernel(&word, sizeof(word), (const void *)address);
	return word;
}

/* A read that faults is slow, so most words that are no pointers are turned away first. */
static __always_inline bool is_pointer(uint64_t word)
{
	return word >= 1 << 20 && word < USER_ADDRESS_END && word % 8 == 0;
}

static __always_inline bool read_goroutine(uint64_t address, struct goroutine *ret)
{
	return is_pointer(address) &&
	       bpf_probe_read_user(ret, sizeof(*ret), (const void *)address) == 0 &&
	       ret->stack_start < ret->stack_end && is_pointer(ret->thread);
}

static __always_inline bool is_on_stack_of(const struct goroutine *goroutine, uint64_t sp)
{
	return sp >= goroutine->stack_start && sp < goroutine->stack_end;
}

/* For a thread on its system stack: the stack of the goroutine that it is working for. */
static __always_inline struct span find_goroutine(uint64_t thread, struct stack_sample *sample)
{
	struct goroutine found;

	if (!(read_goroutine(user_word(thread + THREAD_GOROUTINE_NEW), &found) &&
	      found.thread == thread) &&
	    !(read_goroutine(user_word(thread + THREAD_GOROUTINE_OLD), &found) &&
	      found.thread == thread))
		return (struct span){0};
	if (!is_on_stack_of(&found, found.saved_sp))
		return (struct span){0};
	sample->goroutine_ip = found.saved_ip;
	sample->goroutine_sp = found.saved_sp;
	sample->goroutine_stack_end = found.stack_end;
	return (struct span){found.saved_sp, found.stack_end};
}

/* What the kernel's copy of a stack will lack: it stops at its size, or at a missing page. */
static __always_inline struct span find_rest(uint64_t sp, uint64_t top)
{
	uint64_t size = settings.copied < COPIED_SIZE_SURE ? settings.copied : COPIED_SIZE_SURE;
	uint64_t page = PAGE_OF(sp);
	uint8_t byte;

	if (top <= sp || top - sp > size + (uint64_t)(STACK_PAGES_MAX - 1) * STACK_PAGE_SIZE)
		return (struct span){0};
	for (int i = 0; i < COPIED_PAGES_MAX && page < top && page < sp + size;
	     i++, page += STACK_PAGE_SIZE)
		if (page != PAGE_OF(top - 1) && bpf_probe_read_user(&byte, 1, (const void *)page))
			return (struct span){page + STACK_PAGE_SIZE, top};
	return (struct span){sp + size, top};
}

static __always_inline struct draft *find_draft(void)
{
	uint32_t first = 0;

	return bpf_map_lookup_elem(&drafts, &first);
}

static __always_inline uint64_t mix(uint64_t sum, uint64_t word)
{
	sum = (sum ^ word) * 0x9e3779b97f4a7c15;
	return sum ^ sum >> 32;
}

static __always_inline uint64_t checksum_of(const struct stack_page *page, uint64_t address)
{
	uint64_t sums[LANES] = {bpf_get_current_pid_tgid() >> 32, address};

	for (size_t i = 0; i < STACK_PAGE_SIZE / sizeof(uint64_t); i += LANES) {
		sums[0] = mix(sums[0], page->words[i]);
		sums[1] = mix(sums[1], page->words[i + 1]);
		sums[2] = mix(sums[2], page->words[i + 2]);
		sums[3] = mix(sums[3], page->words[i + 3]);
	}
	return mix(mix(mix(mix(0, sums[0]), sums[1]), sums[2]), sums[3]);
}

/* It is global, so that the verifier goes through it once and not for each turn of a loop. */
__attribute__((noinline)) int add_page(uint64_t address);
__attribute__((noinline)) int add_page(uint64_t address)
{
	struct draft *draft = find_draft();

	if (!draft ||
	    bpf_probe_read_user(draft->page.words, STACK_PAGE_SIZE, (const void *)address))
		return 0;

	uint64_t checksum = checksum_of(&draft->page, address), time = draft->sample.header.time;
	uint32_t slot = checksum % SENT_SLOTS, count = draft->sample.page_count;
	struct sent_page *last = bpf_map_lookup_elem(&sent, &slot);

	if (!last || count >= STACK_PAGES_MAX)
		return 0;
	if (last->checksum != checksum || time - last->time > STACK_PAGE_LIFETIME) {
		draft->page.header = (struct stack_piece_header){STACK_PIECE_PAGE, time};
		draft->page.checksum = checksum;
		if (bpf_ringbuf_output(&pieces, &draft->page, sizeof(draft->page),
				       BPF_RB_NO_WAKEUP))
			return 0;
		*last = (struct sent_page){checksum, time};
	}
	draft->sample.pages[count].address = address;
	draft->sample.pages[count].checksum = checksum;
	draft->sample.page_count = count + 1;
	return 0;
}

static __always_inline void add_span(struct span span)
{
	uint64_t page = PAGE_OF(span.start);

	if (span.start >= span.end)
		return;
	for (int i = 0; i < STACK_PAGES_MAX && page < span.end; i++, page += STACK_PAGE_SIZE)
		add_page(page);
}

/* Code that realigns its stack may keep the old stack pointer just below the new one. */
static __always_inline bool needs_red_zone(uint64_t sp)
{
	if (sp % 32)
		return false;

	uint64_t words[4];

	bpf_probe_read_user(words, sizeof(words), (const void *)(sp - sizeof(words)));
	for (int i = 0; i < 4; i++)
		if (words[i] - sp - 32 < 4 * STACK_PAGE_SIZE)
			return true;
	return false;
}

static __always_inline void send_sample(struct stack_sample *sample, struct span rest,
					struct span other)
{
	uint64_t used;

	sample->cpu = bpf_get_smp_processor_id();
	sample->page_count = 0;
	add_span(other);
	add_span(rest);
	sample->red_zone_size = bpf_probe_read_user(sample->red_zone, RED_ZONE_SIZE,
						    (const void *)(sample->sp - RED_ZONE_SIZE))
					? 0
					: RED_ZONE_SIZE;
	sample->end_time = bpf_ktime_get_ns();
	used = sample->page_count;
	if (used <= STACK_PAGES_MAX)
		bpf_ringbuf_output(&pieces, sample,
				   offsetof(struct stack_sample, pages) +
					   used * sizeof(*sample->pages),
				   BPF_RB_NO_WAKEUP);
	used = bpf_ringbuf_query(&pieces, BPF_RB_AVAIL_DATA);
	if (used > bpf_ringbuf_query(&pieces, BPF_RB_RING_SIZE) / 2 &&
	    !bpf_ringbuf_query(&bell, BPF_RB_AVAIL_DATA))
		bpf_ringbuf_output(&bell, &used, sizeof(used), BPF_RB_FORCE_WAKEUP);
}

static __always_inline void read_beyond_copy(uint64_t sp)
{
	uint64_t task = bpf_get_current_task(), memory = kernel_word(task + settings.task_memory);
	struct draft *draft = find_draft();
	struct span other = {0};
	struct goroutine running;

	if (!memory || !draft)
		return;

	/* A C library puts a thread's own data at the top of its stack, and Go its goroutine there.
	 */
	uint64_t top = kernel_word(task + settings.task_thread_pointer);
	uint64_t start = kernel_word(memory + settings.memory_stack_start);
	uint64_t current = top ? user_word(top - 8) : 0;
	struct stack_sample *sample = &draft->sample;

	sample->header = (struct stack_piece_header){STACK_PIECE_SAMPLE, bpf_ktime_get_ns()};
	sample->sp = sp;
	sample->goroutine_sp = 0;
	if (read_goroutine(current, &running) && is_on_stack_of(&running, sp)) {
		bool on_system_stack = user_word(running.thread) == current;

		if (on_system_stack)
			other = find_goroutine(running.thread, sample);
		top = running.stack_end;
	} else if (start > sp && (top <= sp || start < top)) {
		top = start;
	}

	struct span rest = find_rest(sp, top);

	if (rest.start < rest.end || other.start < other.end || needs_red_zone(sp))
		send_sample(sample, rest, other);
}

SEC("perf_event")
int read_stack(struct bpf_perf_event_data *event)
{
	const struct pt_regs *registers = (void *)bpf_task_pt_regs(bpf_get_current_task_btf());
	uint64_t segment = event->regs.cs, sp = event->regs.rsp;

	/* The verifier refuses a load through a pointer that is chosen between the two. */
	barrier_var(segment);
	barrier_var(sp);
	if (!(segment & PRIVILEGE_LEVEL)) {
		segment = registers->cs;
		sp = registers->rsp;
	}
	if ((uint16_t)segment == USER_CS_64)
		read_beyond_copy(sp);
	bpf_tail_call(event, &gate, GATE_STACK_READER + 1);
	return 1;
}
