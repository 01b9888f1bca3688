#include "daemon/bpf/object.h"

#include "common/base/log.h"
#include "common/base/text.h"

#include <errno.h>

static __attribute__((format(printf, 2, 0))) int log_libbpf(enum libbpf_print_level level,
							    const char *format, va_list arguments)
{
	AUTO_FREE char *text = level == LIBBPF_WARN ? xvasprintf(format, arguments) : NULL;

	if (text)
		log_debug("%s", text_trim(text));
	return 0;
}

static __attribute__((constructor)) void redirect_libbpf_messages(void)
{
	libbpf_set_print(log_libbpf);
}

struct error *bpf_embedded_open(const char *name, const void *bytes, size_t size,
				struct bpf_object **ret)
{
	struct bpf_object_open_opts options = {.sz = sizeof(options), .object_name = name};

	*ret = bpf_object__open_mem(bytes, size, &options);
	return *ret ? NULL : error_errno("Can't open the BPF program '%s'", name);
}

struct error *bpf_embedded_load(struct bpf_object *object)
{
	return bpf_object__load(object) == 0 ? NULL : bpf_load_error(bpf_object__name(object));
}

struct error *bpf_load_error(const char *name)
{
	struct error *error = error_errno("Can't load the BPF program '%s'", name);

	if (error->number == EPERM)
		return error_hint(error,
				  "The daemon needs CAP_SYS_ADMIN, or CAP_BPF and CAP_PERFMON, "
				  "and must be allowed the bpf system call.");
	return error_hint(error, "It needs Linux 5.17 or later, built with CONFIG_BPF_SYSCALL and "
				 "CONFIG_DEBUG_INFO_BTF.");
}
