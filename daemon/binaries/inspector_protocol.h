/*
 * What the daemon and its children say to each other over a stream socket: a header, with any
 * descriptors attached, then a body. A child speaks first, with a greeting, and then answers one
 * request at a time. The daemon talks to a reader, which passes inspections on to its inspector.
 */
#pragma once

#include "common/base/buffer.h"
#include "common/binaries/fingerprint.h"

#include <limits.h>

#define INSPECTOR_SOCKET_FD 3
#define MESSAGE_FDS_MAX 8
#define RULES_PER_REQUEST 1024

/* The first descriptor of each request is the ELF file. */
enum inspection {
	INSPECT_IDENTITY, /* a byte of IDENTIFY_* -> struct file_identity */
	INSPECT_RULES,	  /* keys -> a struct rule_span for each */
	INSPECT_STAMP,	  /* struct build_id -> the header's size, the header, the tail */
	INSPECT_EXTENTS,  /* nothing -> a struct file_extent for each part that is worth keeping */
	/*
	 * A byte, 1 for exits, an offset to check and the name, with possible debug files as more
	 * descriptors -> struct function_reply, then exits, or an error's message and hint.
	 */
	INSPECT_FUNCTION,
	/* A byte, 1 for USDT, and the place; otherwise the same, with struct probe_site for exits.
	 */
	INSPECT_SITES,
	INSPECT_EXPORTS, /* prefixes of names -> an answer for exports_parse */
	/* As INSPECT_RULES, with possible debug files; nothing if none has frame information. */
	INSPECT_DEBUG_RULES,
	INSPECT_CODE_MATCH, /* see code_match.h */
	INSPECTION_COUNT,
};

/* What to work out besides the note, each at the cost of reading more of the file. */
enum {
	IDENTIFY_SYMBOLS = 1, /* the fingerprint, without its code */
	IDENTIFY_CODE = 2,
	IDENTIFY_CONTENTS = 4,
};

struct file_identity {
	uint8_t is_elf;
	struct build_id id; /* of its note; size 0 if it has none */
	struct build_id content_id;
	struct fingerprint fingerprint;
	char debug_link[NAME_MAX + 1];
};

struct function_reply {
	uint16_t failed, error_kind;
	int32_t error_number;
	uint64_t offset, size, cold_offset, cold_size;
};

/* A warning may follow it, or an error where the message has a `failure`. */
struct greeting {
	int32_t inspector_pid;
};

/* What a request may have to wait for. Zeros: something that no other request shares. */
struct subject {
	uint64_t file, file_system;
};

struct message {
	uint32_t inspection;	/* or an enum reader_task */
	int32_t failure;	/* in a reply: an errno */
	uint64_t version;	/* the file_version that the first file must have, or 0 */
	struct subject subject; /* stays in the daemon */
	uint64_t serial;	/* the same for the same file, so that the child can keep it open */
	int fds[MESSAGE_FDS_MAX];
	size_t fd_count;
	struct buffer body;
};

/* `deadline` is by CLOCK_MONOTONIC; 0 is none. They fail with errno ETIMEDOUT, EPIPE or another. */
bool message_send(int socket_fd, const struct message *message, uint64_t deadline);
/* The caller closes the descriptors. Unless `with_fds`, the kernel drops them. */
bool message_receive(int socket_fd, struct message *ret, bool with_fds, uint64_t deadline);
void message_close_fds(struct message *message);
/* For one that owns its descriptors and its body. */
void message_clear(struct message *message);
