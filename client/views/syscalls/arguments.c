#include "client/views/syscalls/arguments.h"

#include "client/views/script/output.h"
#include "client/views/syscalls/constants.h"
#include "common/base/text.h"

#include <arpa/inet.h>
#include <inttypes.h>
#include <sys/un.h>

#define PAGE_UNIT 4096

struct writer {
	struct buffer *out;
	const struct call *call;
	bool json;
};

static void add_quote(const struct writer *writer)
{
	if (writer->json)
		buffer_add_char(writer->out, '"');
}

static void add_separator(const struct writer *writer, size_t index)
{
	if (index)
		buffer_add_text(writer->out, writer->json ? "," : ", ");
}

static void add_hex(const struct writer *writer, uint64_t value)
{
	if (!value) {
		buffer_add_char(writer->out, '0');
		return;
	}
	add_quote(writer);
	buffer_add_text(writer->out, "0x");
	output_add_hex(writer->out, value, 0);
	add_quote(writer);
}

static void add_pointer(const struct writer *writer, uint64_t address)
{
	if (address)
		add_hex(writer, address);
	else
		buffer_add_text(writer->out, writer->json ? "null" : "NULL");
}

static void add_mode(const struct writer *writer, uint64_t mode)
{
	add_quote(writer);
	buffer_printf(writer->out, "0%02" PRIo64, mode);
	add_quote(writer);
}

/* In JSON a bare address could be taken for the text itself. */
static void add_unread(const struct writer *writer, uint64_t address)
{
	buffer_add_text(writer->out, writer->json && address ? "{\"unread\":" : "");
	add_pointer(writer, address);
	buffer_add_text(writer->out, writer->json && address ? "}" : "");
}

static void add_plain_run(const struct writer *writer, const char *text, size_t length)
{
	AUTO_FREE char *run = xstrndup(text, length);
	struct buffer *out = writer->out;
	size_t start = out->size;

	if (!writer->json) {
		text_add_printable(out, run);
		return;
	}
	output_add_json_text(out, run);
	out->size -= 2;
	memmove(out->data + start, out->data + start + 1, out->size - start);
}

static const char *escape_of(const struct writer *writer, char byte)
{
	switch (byte) {
	case '\0':
		return writer->json ? "\\u0000" : "\\x00";
	case '\n':
		return "\\n";
	case '\r':
		return "\\r";
	case '\t':
		return "\\t";
	case '"':
		return "\\\"";
	case '\\':
		return "\\\\";
	default:
		return NULL;
	}
}

static void add_string(const struct writer *writer, const void *bytes, size_t size, bool cut)
{
	const char *text = bytes;
	size_t start = 0;

	buffer_add_text(writer->out, writer->json && cut ? "{\"start\":\"" : "\"");
	for (size_t at = 0; at <= size; at++) {
		const char *escape = at < size ? escape_of(writer, text[at]) : "";

		if (!escape)
			continue;
		if (at > start)
			add_plain_run(writer, text + start, at - start);
		buffer_add_text(writer->out, escape);
		start = at + 1;
	}
	buffer_add_text(writer->out, !cut ? "\"" : writer->json ? "\"}" : "\"...");
}

static void add_texts(const struct writer *writer, size_t slot)
{
	struct call_memory item = {0};

	buffer_add_char(writer->out, '[');
	for (size_t i = 0;; i++) {
		bool found = call_find_memory(writer->call, slot, i, &item);
		bool cut = !found || item.header.flags & MEMORY_CUT;

		if (found && !(item.header.flags & MEMORY_END)) {
			add_separator(writer, i);
			add_string(writer, item.bytes, item.header.size, cut);
			continue;
		}
		if (cut) {
			add_separator(writer, i);
			buffer_add_text(writer->out, writer->json ? "{\"more\":true}" : "...");
		}
		break;
	}
	buffer_add_char(writer->out, ']');
}

/* A path, "@" and an abstract name, ADDRESS:PORT, or the family alone. */
static void add_socket_address(const struct writer *writer, const struct call_memory *memory)
{
	union {
		struct sockaddr_storage any;
		struct sockaddr_un local;
		struct sockaddr_in v4;
		struct sockaddr_in6 v6;
	} address = {0};
	size_t size = MIN(memory->header.size, sizeof(address)), head = sizeof(sa_family_t);
	AUTO_CLEAR(buffer_clear) struct buffer text = {0};
	char host[INET6_ADDRSTRLEN];

	memcpy(&address, memory->bytes, size);

	sa_family_t family = address.any.ss_family;
	const char *path = (const char *)&address + head;

	if (family == AF_UNIX && size > head && *path) {
		buffer_add(&text, path, strnlen(path, size - head));
	} else if (family == AF_UNIX && size > head) {
		buffer_add_char(&text, '@');
		buffer_add(&text, path + 1, size - head - 1);
	} else if (family == AF_INET && size >= sizeof(address.v4)) {
		buffer_printf(&text, "%s:%d",
			      inet_ntop(family, &address.v4.sin_addr, host, sizeof(host)),
			      ntohs(address.v4.sin_port));
	} else if (family == AF_INET6 && size >= offsetof(struct sockaddr_in6, sin6_scope_id)) {
		buffer_printf(&text, "[%s]:%d",
			      inet_ntop(family, &address.v6.sin6_addr, host, sizeof(host)),
			      ntohs(address.v6.sin6_port));
	} else if (!constants_add_names(&text, writer->call->kind->abi, "domain", family)) {
		buffer_printf(&text, "family %d", family);
	}
	add_string(writer, text.data, text.size, false);
}

/* A timespec, or two descriptors. */
static void add_pair(const struct writer *writer, enum argument_form form,
		     const struct call_memory *memory)
{
	struct cursor bytes = cursor_over(memory->bytes, memory->header.size);
	bool wide = bytes.left == 2 * sizeof(uint64_t);
	int64_t first = wide ? (int64_t)cursor_u64(&bytes) : (int32_t)cursor_u32(&bytes);
	/* A 32-bit program leaves the upper half of its 64-bit nanoseconds unset. */
	int64_t second = wide && !writer->call->kind->abi.is_32_bit ? (int64_t)cursor_u64(&bytes)
								    : (int32_t)cursor_u32(&bytes);

	if (form == FORM_DESCRIPTOR_PAIR)
		buffer_printf(writer->out, "[%" PRId64 "%s%" PRId64 "]", first,
			      writer->json ? "," : ", ", second);
	else if (writer->json)
		buffer_printf(writer->out, "{\"tv_sec\":%" PRId64 ",\"tv_nsec\":%" PRId64 "}",
			      first, second);
	else
		buffer_printf(writer->out, "{tv_sec=%" PRId64 ", tv_nsec=%" PRId64 "}", first,
			      second);
}

static void add_memory(const struct writer *writer, const struct syscall_argument *argument)
{
	const struct call *call = writer->call;
	const struct argument_type *type = argument->type;
	bool is_output = type->capture.kind == CAPTURE_OUTPUT;
	uint64_t address = call->arguments[argument->slot];
	struct call_memory memory = {0};

	if (!call_find_memory(call, argument->slot, 0, &memory)) {
		/* A call that has not succeeded has put nothing there. */
		(is_output && (!call->returned || call->failed) ? add_pointer
								: add_unread)(writer, address);
	} else if (type->form == FORM_TEXTS) {
		add_texts(writer, argument->slot);
	} else if (type->form == FORM_SOCKET_ADDRESS) {
		add_socket_address(writer, &memory);
	} else if (type->form == FORM_TIMESPEC || type->form == FORM_DESCRIPTOR_PAIR) {
		add_pair(writer, type->form, &memory);
	} else if (type->form == FORM_BYTES) {
		uint64_t whole =
			is_output ? (uint64_t)call->result : call->arguments[argument->slot + 1];

		add_string(writer, memory.bytes, memory.header.size, memory.header.size < whole);
	} else {
		add_string(writer, memory.bytes,
			   strnlen((const char *)memory.bytes, memory.header.size),
			   memory.header.flags & MEMORY_CUT);
	}
}

static void add_named(const struct writer *writer, const char *type, uint32_t value)
{
	size_t start = writer->out->size;

	add_quote(writer);
	if (constants_add_names(writer->out, writer->call->kind->abi, type, value)) {
		add_quote(writer);
		return;
	}
	writer->out->size = start;
	if (text_equal(type, "ioctl"))
		add_hex(writer, value);
	else
		output_add_signed(writer->out, (int32_t)value, 0);
}

static void add_argument(const struct writer *writer, const struct syscall_argument *argument)
{
	const uint64_t *registers = writer->call->arguments + argument->slot;
	bool narrow = writer->call->kind->abi.is_32_bit;
	uint64_t value = registers[0];

	switch (argument->type->form) {
	case FORM_INT:
	case FORM_DESCRIPTOR:
		output_add_signed(writer->out, (int32_t)value, 0);
		break;
	case FORM_LONG:
		output_add_signed(writer->out, narrow ? (int32_t)value : (int64_t)value, 0);
		break;
	case FORM_OFFSET:
		output_add_signed(writer->out,
				  (int64_t)(narrow ? registers[1] << 32 | value : value), 0);
		break;
	case FORM_UNSIGNED:
		output_add_decimal(writer->out, (uint32_t)value, 0, ' ');
		break;
	case FORM_SIZE:
		output_add_decimal(writer->out, value, 0, ' ');
		break;
	case FORM_PAGES:
		add_hex(writer, value * PAGE_UNIT);
		break;
	case FORM_HEX:
		add_hex(writer, value);
		break;
	case FORM_POINTER:
		add_pointer(writer, value);
		break;
	case FORM_MODE:
	case FORM_CREATION_MODE:
		add_mode(writer, (uint16_t)value);
		break;
	case FORM_NAMED:
		add_named(writer, argument->type->name, (uint32_t)value);
		break;
	default:
		add_memory(writer, argument);
	}
}

void arguments_add(struct buffer *out, const struct call *call, bool json)
{
	const struct syscall_signature *signature = &call->kind->signature;
	struct writer writer = {out, call, json};

	for (size_t i = 0; i < signature->count; i++) {
		const struct syscall_argument *argument = &signature->arguments[i];

		if (argument->type->form == FORM_CREATION_MODE &&
		    !open_flags_create(call->arguments[argument->slot - 1]))
			break;
		add_separator(&writer, i);
		add_argument(&writer, argument);
	}
}

void result_add(struct buffer *out, const struct call *call)
{
	struct writer writer = {out, call, false};
	enum syscall_result kind = call->kind->signature.result;
	const char *description = NULL;
	const char *error = call->failed ? constants_error_name(call->kind->abi, (int)-call->result,
								&description)
					 : NULL;

	if (!call->returned)
		buffer_add_char(out, '?');
	else if (error)
		buffer_printf(out, "%s %s (%s)", text_after(error, "ERESTART") ? "?" : "-1", error,
			      description);
	else if (kind == RESULT_ADDRESS && !call->failed)
		add_hex(&writer, (uint64_t)call->result);
	else if (kind == RESULT_MODE)
		add_mode(&writer, (uint64_t)call->result);
	else
		output_add_signed(out, call->result, 0);
}
