/*
 * What a language runtime's folder provides, and what it may call. A runtime is one row of
 * runtime_types, and all of its functions are called on the session's sink thread.
 *
 * Samples get there up to a second after they were taken. By then only the sample's registers, its
 * copy of the stack and its capture (see capture.bpf.h) still describe that moment. Whatever is
 * read from the process must be checked, and a frame that fails a check is added as unknown.
 */
#pragma once

#include "common/base/error.h"
#include "common/languages/exports.h"
#include "common/languages/language.h"
#include "common/unwind/unwinder.h"
#include "daemon/runtimes/capture_format.h"
#include "daemon/runtimes/process_memory.h"

#define LANGUAGE_FRAMES_MAX 1024 /* in one stack */

struct frame_reader;
struct language_stack;

/* A runtime within one session. It is made when a process is first seen to have it. */
struct runtime {
	const struct runtime_type *type;
	struct frame_reader *reader; /* NULL where BPF is not to be had or not used */
	void *state;		     /* the runtime's own */
};

/* One file that holds a runtime, such as libjvm.so. */
struct runtime_build {
	struct runtime *runtime;
	const struct exports *exports;
	char version[32]; /* for status; the runtime fills it in as soon as it knows */
	void *state;	  /* the runtime's own */
};

/* A process that maps such a file, from then or from its fork, until it exits or calls exec. */
struct runtime_process {
	struct runtime_build *build;
	int32_t pid;
	uint64_t bias; /* an exported symbol is at its address plus this */
	void *state;   /* the runtime's own */
};

/* A sample of such a process. */
struct runtime_sample {
	struct runtime_process *process;
	const struct sample *sample;
	const struct address_space *space; /* its executable mappings at that time */
	const struct unwinder *walk;	   /* its native frames; the leaf has depth 0 */
	/* By CLOCK_MONOTONIC. The memory that is read shows a time after both. */
	uint64_t taken, batch_began;
	/* These are only for add_frames. */
	bool cut;	       /* the native walk did not reach the root */
	bool captured;	       /* the frame reader runs at this sample's event */
	struct cursor capture; /* what it took; empty if it took nothing */
	struct language_stack *frames;
};

struct runtime_type {
	const char *name; /* "CPython" */
	enum language language;
	const char *marker;	     /* a file that defines this symbol holds the runtime */
	const char *const *prefixes; /* of the other symbols that it wants; NULL ends them */
	enum {
		BPF_UNUSED,
		BPF_HELPS,
		BPF_REQUIRED, /* without it, the runtime gets no samples and status says why */
	} bpf;
	/* With BPF: part of its files' usual names, so that a session can be ready from its start.
	 */
	const char *file_hint;

	/*
	 * Every function but add_frames may be NULL. Each `close` releases the `state` of its
	 * argument, and comes even where `open` has failed.
	 */
	void (*open)(struct runtime *runtime);
	void (*close)(struct runtime *runtime);
	/* An error says why the file is not understood. Its processes keep their native stacks. */
	struct error *(*open_build)(struct runtime_build *build);
	void (*close_build)(struct runtime_build *build);
	/* The runtime may not have set itself up yet, and the process may be gone already. */
	void (*open_process)(struct runtime_process *process);
	void (*close_process)(struct runtime_process *process);

	/* Takes in what the runtime's BPF code has sent with capture_send_definition. */
	void (*define)(struct runtime *runtime, struct cursor definition);
	/*
	 * During the native walk, for each frame in anonymous memory: how to find its caller. False
	 * leaves it to the frame pointer, and RULE_UNKNOWN cuts the stack. A sample may be walked
	 * several times, and ahead of its turn.
	 */
	bool (*find_rule)(const struct runtime_sample *sample, size_t depth,
			  struct unwind_rule *ret);
	/* After the native walk: calls runtime_add_frame for each frame, innermost first. */
	void (*add_frames)(const struct runtime_sample *sample);
};

extern const struct runtime_type *const runtime_types[RUNTIME_COUNT];

struct language_frame {
	const char *name; /* qualified, in UTF-8; NULL for a frame that is unknown */
	const char *file; /* may be NULL */
	uint32_t line;	  /* 0: unknown */
	bool inlined;	  /* into the frame that is added next */
	/*
	 * The next native frame in anonymous memory is this same call, so that a perf map or a
	 * jitdump would name it a second time. Not so for a shared interpreter's frame.
	 */
	bool compiled;
};

/*
 * The frame ran in the native frame at `depth`, or beyond the end of a cut stack where that is
 * the walk's depth. The texts are copied. Frames past LANGUAGE_FRAMES_MAX become one unknown frame.
 */
void runtime_add_frame(const struct runtime_sample *sample, size_t depth,
		       const struct language_frame *frame);

/* Opened at the first call. Its budget is renewed for each call of one of the functions above. */
struct process_memory *runtime_process_memory(struct runtime_process *process);
/* Gives the runtime's BPF code up to CAPTURE_SETTINGS_SIZE bytes for this process. */
void runtime_process_set_capture(struct runtime_process *process, const void *settings,
				 size_t size);
/* Has status and the log say, once for each build, why frames are missing. Takes the error. */
void runtime_build_report(struct runtime_build *build, struct error *error);
