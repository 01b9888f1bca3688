/* What the stack reader in the kernel and the daemon say to each other. Both include this. */
#pragma once

#include <stdint.h>

#define STACK_PAGE_SIZE 4096
#define STACK_PAGES_MAX 64 /* for each stack of a sample */
#define RED_ZONE_SIZE 128

/* Offsets in the kernel's structures spare each load the cost of relocating the program. */
struct stack_reader_settings {
	uint32_t task_memory, task_thread_pointer, memory_stack_start;
	uint32_t copied; /* sample_stack_user */
};

/* The pieces of one sample have the same three values. */
struct stack_piece_header {
	uint64_t time; /* CLOCK_MONOTONIC */
	uint64_t sp;
	uint64_t cpu;
};

struct stack_page {
	struct stack_piece_header header;
	uint64_t address;
	uint8_t bytes[STACK_PAGE_SIZE];
};

/* It follows a sample's pages. */
struct stack_summary {
	struct stack_piece_header header;
	uint64_t end_time;
	uint64_t goroutine_ip, goroutine_sp, goroutine_stack_end;
	uint64_t red_zone_size; /* 0, or all of it */
	uint8_t red_zone[RED_ZONE_SIZE];
};
