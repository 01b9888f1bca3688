/*
 * What the daemon and its unprivileged child say to each other over a stream socket: a header,
 * with any descriptors attached, then a body. The child speaks first, with an empty message, once
 * it has given up its privileges. After that it answers one request at a time.
 */
#pragma once

#include "common/base/buffer.h"
#include "common/base/build_id.h"

#include <limits.h>

#define INSPECTOR_SOCKET_FD 3
#define MESSAGE_FDS_MAX 8
#define RULES_PER_REQUEST 1024

/* The first descriptor of each request is the ELF file. */
enum inspection {
	INSPECT_IDENTITY, /* a byte, 1 to ignore the note -> struct file_identity */
	INSPECT_RULES,	  /* keys -> a struct rule_span for each */
	INSPECT_STAMP,	  /* struct build_id -> the header's size, the header, the tail */
	/*
	 * A byte, 1 for exits, an offset to check and the name, with possible debug files as more
	 * descriptors -> struct function_reply, then exits, or an error's message and hint.
	 */
	INSPECT_FUNCTION,
	/* A byte, 1 for USDT, and the place; otherwise the same, with struct probe_site for exits.
	 */
	INSPECT_SITES,
	INSPECTION_COUNT,
};

struct file_identity {
	struct build_id id; /* size 0: it is not ELF */
	uint8_t hashed;	    /* the id is not that of a note */
	uint64_t symbols_digest;
	char debug_link[NAME_MAX + 1];
};

struct function_reply {
	uint16_t failed, error_kind;
	int32_t error_number;
	uint64_t offset, size, cold_offset, cold_size;
};

struct message {
	uint32_t inspection;
	uint64_t serial; /* the same for the same file, so that the child can keep it open */
	int fds[MESSAGE_FDS_MAX];
	size_t fd_count;
	struct buffer body;
};

/* `deadline` is by CLOCK_MONOTONIC; 0 is none. They fail with errno ETIMEDOUT, EPIPE or another. */
bool message_send(int socket_fd, const struct message *message, uint64_t deadline);
/* The caller closes the descriptors. Unless `with_fds`, the kernel drops them. */
bool message_receive(int socket_fd, struct message *ret, bool with_fds, uint64_t deadline);
