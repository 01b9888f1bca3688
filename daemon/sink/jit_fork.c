#include "daemon/sink/jit_fork.h"

#include "common/binaries/jit.h"
#include "common/perfdata/compose.h"
#include "daemon/binaries/catalog.h"
#include "daemon/binaries/process_identity.h"
#include "daemon/sink/clock_track.h"

#include <sys/mman.h>

/* Each generation adds one or two, and a process may go on forking for ever. */
#define CLAIMS_MAX 32
#define CLAIM_SIZE 4096

struct claim {
	struct binary *binary; /* a reference */
	bool is_dump;
	uint64_t until;
};

struct claims {
	struct claim items[CLAIMS_MAX];
	size_t count;
};

/* Takes the reference. */
static void add_claim(struct claims *claims, struct claim claim)
{
	for (size_t i = 0; i < claims->count; i++)
		if (claims->items[i].binary == claim.binary) {
			claims->items[i].until = MIN(claims->items[i].until, claim.until);
			binary_unref(claim.binary);
			return;
		}
	if (claims->count < CLAIMS_MAX)
		claims->items[claims->count++] = claim;
	else
		binary_unref(claim.binary);
}

static void announce(struct jit_fork *jit_fork, const struct claims *claims,
		     const struct record_origin *origin, struct buffer *out)
{
	for (size_t i = 0; i < claims->count; i++) {
		const struct claim *claim = &claims->items[i];
		struct mmap_record mmap = {
			.pid = origin->pid,
			.tid = origin->pid,
			.misc = PERF_RECORD_MISC_USER | PERF_RECORD_MISC_MMAP_DATA,
			.start = JIT_CLAIM_ADDRESS + i * CLAIM_SIZE,
			.length = CLAIM_SIZE,
			.offset = claim->until,
			.build_id = binary_identify(claim->binary),
			.protection = PROT_READ,
			.path = claim->is_dump ? JIT_CLAIM_DUMP : JIT_CLAIM_MAP,
		};
		struct module *module = task_table_map(jit_fork->tasks, &mmap, origin->time);

		if (module->binding)
			binary_unref(claim->binary);
		else
			module->binding = claim->binary;
		compose_mmap(out, &mmap, origin);
	}
}

/* So that a fork need not look through all the mappings of its parent. */
static void note_jit_module(struct jit_fork *jit_fork, const struct mmap_record *mmap)
{
	struct process *process = task_table_find_process(jit_fork->tasks, mmap->pid);
	const struct mapping *mapping =
		process ? address_space_find(process->space, mmap->start) : NULL;

	if (!mapping || !mapping->module->binding || !binary_is_jit(mapping->module->binding) ||
	    process->jit_modules.count == CLAIMS_MAX)
		return;
	VECTOR_EACH(module, &process->jit_modules)
		if ((*module)->binding == mapping->module->binding)
			return;
	VECTOR_PUSH(&process->jit_modules, module_ref(mapping->module));
}

static void claim_after_fork(struct jit_fork *jit_fork, const struct process *parent,
			     const struct process *child, uint64_t time,
			     const struct clock_pair *now, struct claims *out)
{
	VECTOR_EACH(module, &parent->jit_modules)
		add_claim(out, (struct claim){binary_ref((*module)->binding),
					      jit_module_is_dump(*module), time});
	/* The parent's own map comes before those of its ancestors, so that the limit spares it. */
	for (int own = 1; own >= 0; own--)
		ADDRESS_SPACE_EACH_FROM(claim, child->space, JIT_CLAIM_ADDRESS)
			if (claim->module->binding && own == !claim->offset)
				add_claim(out, (struct claim){binary_ref(claim->module->binding),
							      jit_module_is_dump(claim->module),
							      claim->offset ?: time});
	if (out->count)
		add_claim(out, (struct claim){.binary = catalog_notice_jit_map(
						      jit_fork->config->catalog, child->pid,
						      clock_pair_at(now, time).wall)});
}

/* For a child that was there before the recording. What its ancestors write later is not its. */
static void claim_after_attach(struct jit_fork *jit_fork, int32_t pid, struct claims *out)
{
	const struct sink_config *config = jit_fork->config;

	for (size_t i = 0; i < CLAIMS_MAX && (pid = process_copied_from(pid)); i++)
		add_claim(out, (struct claim){catalog_notice_jit_map(config->catalog, pid, 0),
					      false, config->start.time - i});
}

static bool is_first_old_jit_code(struct jit_fork *jit_fork, const struct mmap_record *mmap)
{
	const struct process *process = task_table_find_process(jit_fork->tasks, mmap->pid);
	const struct mapping *mapping =
		process ? address_space_find(process->space, mmap->start) : NULL;

	if (!mapping || mmap->pid == jit_fork->last_adopted || !mapping->module->binding ||
	    !binary_is_jit(mapping->module->binding) ||
	    address_space_find(process->space, JIT_CLAIM_ADDRESS))
		return false;
	jit_fork->last_adopted = mmap->pid;
	return true;
}

void jit_fork_follow(struct jit_fork *jit_fork, const struct perf_event_header *record,
		     const struct clock_pair *now, struct buffer *out)
{
	const struct record_trailer *trailer = composed_trailer(record);
	struct record_origin origin = {
		.id = trailer->id, .time = trailer->time, .cpu = trailer->cpu};
	const struct process *parent, *child;
	struct task_record task;
	struct mmap_record mmap;
	struct claims claims;

	claims.count = 0;
	if (record->type == PERF_RECORD_FORK && origin.time && task_record_parse(record, &task) &&
	    task.pid == task.tid && (child = task_table_find_process(jit_fork->tasks, task.pid)) &&
	    (parent = task_table_find_process(jit_fork->tasks, task.parent_pid))) {
		origin.pid = origin.tid = task.pid;
		claim_after_fork(jit_fork, parent, child, origin.time, now, &claims);
	} else if (record->type == PERF_RECORD_MMAP2 && mmap_record_parse(record, &mmap)) {
		origin.pid = origin.tid = mmap.pid;
		note_jit_module(jit_fork, &mmap);
		if (!origin.time && is_first_old_jit_code(jit_fork, &mmap))
			claim_after_attach(jit_fork, mmap.pid, &claims);
	}
	announce(jit_fork, &claims, &origin, out);
}
