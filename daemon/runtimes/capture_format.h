/* What the frame reader in the kernel and the daemon say to each other. Both include this. */
#pragma once

#include <stdint.h>

enum runtime_id {
	RUNTIME_CPYTHON,
	RUNTIME_HOTSPOT,
	RUNTIME_V8,
	RUNTIME_COUNT,
};

#define CAPTURE_PAYLOAD_MAX 16384 /* bytes, of a capture or of a definition */
#define CAPTURE_SETTINGS_SIZE 512

enum capture_kind {
	CAPTURE_OF_SAMPLE,  /* belongs to the sample with this thread, time and registers */
	CAPTURE_OF_SLEEPER, /* belongs to the next such sample, whenever that is written */
	CAPTURE_DEFINITION, /* says what a key in later captures stands for */
};

/* Starts each record of the ring. The rest of the record is the runtime's. */
struct capture_header {
	uint16_t runtime, kind;
	int32_t tid;   /* in the daemon's pid namespace */
	uint64_t time; /* CLOCK_MONOTONIC */
	uint64_t ip, sp;
};

struct capture_config {
	uint64_t pid_namespace; /* the inode of the daemon's */
	/* Goes into the keys of definitions, so changing it has them all sent again. */
	uint64_t key_seed;
};

/* For one process, by its pid. */
struct capture_settings {
	uint64_t runtime;
	uint8_t bytes[CAPTURE_SETTINGS_SIZE];
};
