#include "common/syscalls/abi.h"

#include "common/base/text.h"

#include <linux/audit.h>
#include <seccomp.h>

#define FIRST_RECENT 451

/* Machines whose name in uname starts otherwise than libseccomp's. */
static const char *const machine_aliases[][2] = {
	{"i386", "x86"}, {"i486", "x86"}, {"i586", "x86"},
	{"i686", "x86"}, {"armv", "arm"}, {"arm64", "aarch64"},
};

/* Those that an older libseccomp lacks. From here on, machines share their numbers. */
static const char *const recent_calls[] = {
	"cachestat",	     "fchmodat2",	  "map_shadow_stack", "futex_wake",
	"futex_wait",	     "futex_requeue",	  "statmount",	      "listmount",
	"lsm_get_self_attr", "lsm_set_self_attr", "lsm_list_modules", "mseal",
	"setxattrat",	     "getxattrat",	  "listxattrat",      "removexattrat",
	"open_tree_attr",    "file_getattr",	  "file_setattr",
};

struct syscall_abi syscall_abi_of(const char *machine, bool compat)
{
	for (size_t i = 0; machine && i < ARRAY_SIZE(machine_aliases); i++)
		if (text_after(machine, machine_aliases[i][0]))
			machine = machine_aliases[i][1];

	uint32_t token = machine ? seccomp_arch_resolve_name(machine) : seccomp_arch_native();

	if (compat && token == SCMP_ARCH_X86_64)
		token = SCMP_ARCH_X86;
	if (compat && token == SCMP_ARCH_AARCH64)
		token = SCMP_ARCH_ARM;
	return (struct syscall_abi){token, token && !(token & __AUDIT_ARCH_64BIT)};
}

bool syscall_abi_is_arm(struct syscall_abi abi)
{
	return abi.token == SCMP_ARCH_ARM || abi.token == SCMP_ARCH_AARCH64;
}

bool syscall_abi_has_usual_constants(struct syscall_abi abi)
{
	return abi.token == SCMP_ARCH_X86_64 || abi.token == SCMP_ARCH_X86 ||
	       abi.token == SCMP_ARCH_RISCV64 || syscall_abi_is_arm(abi);
}

char *syscall_name(struct syscall_abi abi, int64_t number)
{
	if (!abi.token || number < 0 || number > INT32_MAX)
		return NULL;
	if (number >= FIRST_RECENT && number < FIRST_RECENT + (int64_t)ARRAY_SIZE(recent_calls) &&
	    syscall_abi_has_usual_constants(abi))
		return xstrdup(recent_calls[number - FIRST_RECENT]);
	return seccomp_syscall_resolve_num_arch(abi.token, (int)number);
}
