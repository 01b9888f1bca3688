#include "daemon/binaries/sandbox.h"

#include "common/base/file.h"
#include "common/base/units.h"

#include <errno.h>
#include <grp.h>
#include <linux/capability.h>
#include <seccomp.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#define NOBODY 65534
#define MEMORY_ALLOWANCE (2 * GIB)

/* Nothing here opens a file, makes a socket, starts a process or signals one. */
static const int allowed_calls[] = {
	SCMP_SYS(recvmsg),	  SCMP_SYS(sendmsg),	  SCMP_SYS(ppoll),
	SCMP_SYS(setitimer),	  SCMP_SYS(close),	  SCMP_SYS(clock_gettime),
	SCMP_SYS(mmap),		  SCMP_SYS(munmap),	  SCMP_SYS(mremap),
	SCMP_SYS(mprotect),	  SCMP_SYS(madvise),	  SCMP_SYS(brk),
	SCMP_SYS(fstat),	  SCMP_SYS(newfstatat),	  SCMP_SYS(pread64),
	SCMP_SYS(write),	  SCMP_SYS(futex),	  SCMP_SYS(sysinfo),
	SCMP_SYS(getrandom),	  SCMP_SYS(getpid),	  SCMP_SYS(gettid),
	SCMP_SYS(rt_sigprocmask), SCMP_SYS(rt_sigreturn), SCMP_SYS(restart_syscall),
	SCMP_SYS(sigaltstack),	  SCMP_SYS(exit),	  SCMP_SYS(exit_group),
	SCMP_SYS(poll),
};

/* The memory limit counts from what is mapped now, which under a sanitizer is terabytes. */
static rlim_t memory_limit(void)
{
	AUTO_FREE char *sizes = file_read_value(AT_FDCWD, "/proc/self/statm");
	rlim_t page = (rlim_t)sysconf(_SC_PAGESIZE);

	return sizes ? strtoull(sizes, NULL, 10) * page + MEMORY_ALLOWANCE : RLIM_INFINITY;
}

static void lower_limit(__rlimit_resource_t resource, rlim_t value)
{
	struct rlimit limit;

	if (getrlimit(resource, &limit) == 0) {
		limit.rlim_cur = limit.rlim_max = MIN(limit.rlim_max, value);
		setrlimit(resource, &limit);
	}
}

static struct error *drop_privileges(void)
{
	struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
	struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = {0};

	/* Root in a user namespace may have no other user to become. The filter holds it anyway. */
	if (geteuid() == 0 && setgroups(0, NULL) == 0 && setresgid(NOBODY, NOBODY, NOBODY) == 0)
		(void)!setresuid(NOBODY, NOBODY, NOBODY);
	if (syscall(SYS_capset, &header, none) < 0 || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0 ||
	    prctl(PR_SET_DUMPABLE, 0, 0, 0, 0) < 0)
		return error_errno("Can't give up privileges");
	return NULL;
}

/* Returns a negative errno. */
static int filter_system_calls(void)
{
	scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ERRNO(EPERM));
	int result = filter ? seccomp_attr_set(filter, SCMP_FLTATR_API_SYSRAWRC, 1) : -ENOMEM;

	for (size_t i = 0; !result && i < ARRAY_SIZE(allowed_calls); i++)
		result = seccomp_rule_add(filter, SCMP_ACT_ALLOW, allowed_calls[i], 0);
	/* libelf checks its descriptor this way; other commands could have signals sent. */
	if (!result)
		result = seccomp_rule_add(filter, SCMP_ACT_ALLOW, SCMP_SYS(fcntl), 1,
					  SCMP_A1(SCMP_CMP_EQ, F_GETFD, 0));
	if (!result)
		result = seccomp_load(filter);
	seccomp_release(filter);
	return result;
}

struct error *sandbox_enter(struct error **ret_warning)
{
	lower_limit(RLIMIT_DATA, memory_limit());
	lower_limit(RLIMIT_CORE, 0);
	lower_limit(RLIMIT_NOFILE, 32);
	TRY(drop_privileges());
	errno = -filter_system_calls();
	if (errno && errno != EINVAL)
		return error_errno("Can't restrict system calls with seccomp");
	if (errno)
		*ret_warning =
			error_hint(error_new(ERROR_UNSUPPORTED,
					     "The kernel has no seccomp filters, so ELF files are "
					     "read without privileges but outside a sandbox."),
				   "Trace only programs that you trust, or use a kernel with "
				   "CONFIG_SECCOMP_FILTER.");
	return NULL;
}
