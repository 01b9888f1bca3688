#include "daemon/runtimes/frame_reader.h"

#include "common/base/text.h"
#include "common/base/units.h"
#include "daemon/binaries/lock.h"
#include "daemon/bpf/gate.h"
#include "daemon/bpf/object.h"
#include "daemon/runtimes/capture_queue.h"

#include <stdatomic.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <sys/sysinfo.h>

#define RING_SIZE_MIN (2 * MIB)
#define RING_SIZE_MAX (8 * MIB)
#define RING_SIZE_PER_CPU MIB

static const unsigned char object_bytes[] = {
#include "frame_reader.bpf.bytes.h"
};

struct frame_reader {
	const struct gate *gate;

	pthread_mutex_t lock; /* for loading; the next four don't change afterwards */
	struct error *failure;
	struct bpf_object *object;
	struct ring_buffer *ring;
	atomic_bool loaded;

	/* The sink's. */
	struct capture_queue captures;
	void (*define)(void *context, unsigned runtime, struct cursor definition);
	void *define_context;
};

struct frame_reader *frame_reader_new(const struct gate *gate)
{
	struct frame_reader *reader = NEW(struct frame_reader);

	pthread_mutex_init(&reader->lock, NULL);
	reader->gate = gate;
	reader->failure = gate->failure ? error_copy(gate->failure) : NULL;
	return reader;
}

void frame_reader_free(struct frame_reader *reader)
{
	if (!reader)
		return;
	capture_queue_clear(&reader->captures);
	ring_buffer__free(reader->ring);
	bpf_object__close(reader->object);
	error_free(reader->failure);
	pthread_mutex_destroy(&reader->lock);
	free(reader);
}

static int map_fd(const struct frame_reader *reader, const char *name)
{
	return bpf_object__find_map_fd_by_name(reader->object, name);
}

static int take_record(void *context, void *data, size_t size)
{
	struct frame_reader *reader = context;
	struct cursor payload = cursor_over(data, size);
	struct capture_header header;

	cursor_copy(&payload, &header, sizeof(header));
	if (header.kind == CAPTURE_DEFINITION)
		reader->define(reader->define_context, header.runtime, payload);
	else
		capture_queue_add(&reader->captures, &header, payload);
	return 0;
}

static struct error *write_config(const struct frame_reader *reader)
{
	struct capture_config config;
	struct stat namespace;
	uint32_t first = 0;

	if (stat("/proc/self/ns/pid", &namespace) < 0 ||
	    getrandom(&config.key_seed, sizeof(config.key_seed), GRND_INSECURE) < 0)
		return error_errno("Can't set up the BPF program");
	config.pid_namespace = namespace.st_ino;
	if (bpf_map_update_elem(map_fd(reader, "shared_config"), &first, &config, BPF_ANY) < 0)
		return error_errno("Can't set up the BPF program");
	return NULL;
}

static uint32_t ring_size(void)
{
	uint32_t size = RING_SIZE_MIN;

	while (size < RING_SIZE_MAX && size < (unsigned)get_nprocs() * RING_SIZE_PER_CPU)
		size *= 2;
	return size;
}

static struct error *load(struct frame_reader *reader)
{
	TRY(bpf_embedded_open("frame_reader", object_bytes, sizeof(object_bytes), &reader->object));
	bpf_map__set_max_entries(bpf_object__find_map_by_name(reader->object, "shared_ring"),
				 ring_size());
	TRY(bpf_embedded_load(reader->object));
	TRY(write_config(reader));
	reader->ring = ring_buffer__new(map_fd(reader, "shared_ring"), take_record, reader, NULL);

	if (!reader->ring)
		return error_errno("Can't start the BPF program");
	return gate_set(reader->gate, GATE_FRAME_READER,
			bpf_program__fd(bpf_object__next_program(reader->object, NULL)));
}

const struct error *frame_reader_load(struct frame_reader *reader)
{
	HOLD(&reader->lock);

	if (!reader->loaded && !reader->failure) {
		reader->failure = load(reader);
		reader->loaded = !reader->failure;
	}
	return reader->failure;
}

/* With maps of its own, the object finds no pid namespace in its configuration. */
void frame_reader_share(struct frame_reader *reader, struct bpf_object *object)
{
	struct bpf_map *map;

	if (!reader || frame_reader_load(reader))
		return;
	bpf_object__for_each_map(map, object)
		if (text_after(bpf_map__name(map), "shared_"))
			bpf_map__reuse_fd(map, map_fd(reader, bpf_map__name(map)));
}

void frame_reader_drain(struct frame_reader *reader, uint64_t oldest,
			void (*define)(void *context, unsigned runtime, struct cursor definition),
			void *context)
{
	if (!reader->loaded)
		return;
	capture_queue_drop_before(&reader->captures, oldest);
	reader->define = define;
	reader->define_context = context;
	ring_buffer__consume(reader->ring);
}

struct cursor frame_reader_find(struct frame_reader *reader, const struct capture_header *sample)
{
	return capture_queue_find(&reader->captures, sample);
}

void frame_reader_renew_keys(struct frame_reader *reader)
{
	if (reader->loaded)
		error_free(write_config(reader));
}

void frame_reader_configure(struct frame_reader *reader, int32_t pid,
			    const struct capture_settings *settings)
{
	if (reader->loaded && settings)
		bpf_map_update_elem(map_fd(reader, "shared_settings"), &pid, settings, BPF_ANY);
	else if (reader->loaded)
		bpf_map_delete_elem(map_fd(reader, "shared_settings"), &pid);
}
