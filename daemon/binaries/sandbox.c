#include "daemon/binaries/sandbox.h"

#include "common/base/file.h"
#include "common/base/units.h"
#include "common/unwind/architecture.h"

#include <errno.h>
#include <grp.h>
#include <linux/audit.h>
#include <linux/capability.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#define NOBODY 65534
#define MEMORY_ALLOWANCE (2 * GIB)

/* Nothing here opens a file, makes a socket, starts a process or signals one. */
static const uint32_t allowed_calls[] = {
	SYS_recvmsg,	 SYS_sendmsg,	     SYS_ppoll,	       SYS_setitimer,
	SYS_close,	 SYS_clock_gettime,  SYS_mmap,	       SYS_munmap,
	SYS_mremap,	 SYS_mprotect,	     SYS_madvise,      SYS_brk,
	SYS_fstat,	 SYS_newfstatat,     SYS_pread64,      SYS_write,
	SYS_futex,	 SYS_sysinfo,	     SYS_getrandom,    SYS_getpid,
	SYS_gettid,	 SYS_rt_sigprocmask, SYS_rt_sigreturn, SYS_restart_syscall,
	SYS_sigaltstack, SYS_exit,	     SYS_exit_group,
#ifdef SYS_poll
	SYS_poll,
#endif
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

static struct error *filter_system_calls(void)
{
	const struct architecture *architecture = architecture_native();
	const struct sock_filter allow = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW);
	const struct sock_filter refuse = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM);
	struct sock_filter code[2 * ARRAY_SIZE(allowed_calls) + 11];
	unsigned short count = 0;

#define LOAD(field) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, field))
#define IF_EQUAL(value, skip, else_skip) BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, value, skip, else_skip)
#define ADD(...) (code[count++] = (struct sock_filter)__VA_ARGS__)
	/* The same numbers mean other calls to a 32-bit caller. */
	if (architecture) {
		ADD(LOAD(arch));
		ADD(IF_EQUAL(architecture->elf_machine | __AUDIT_ARCH_64BIT | __AUDIT_ARCH_LE, 1,
			     0));
		ADD(refuse);
	}
	ADD(LOAD(nr));
	for (size_t i = 0; i < ARRAY_SIZE(allowed_calls); i++) {
		ADD(IF_EQUAL(allowed_calls[i], 0, 1));
		ADD(allow);
	}
	/* libelf checks its descriptor this way; other commands could have signals sent. */
	ADD(IF_EQUAL(SYS_fcntl, 0, 3));
	ADD(LOAD(args[1]));
	ADD(IF_EQUAL(F_GETFD, 0, 1));
	ADD(allow);
	ADD(refuse);
#undef LOAD
#undef IF_EQUAL
#undef ADD

	struct sock_fprog program = {count, code};

	/* EINVAL: this kernel has no filters. */
	if (prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) < 0 && errno != EINVAL)
		return error_errno("Can't restrict system calls");
	return NULL;
}

struct error *sandbox_enter(void)
{
	lower_limit(RLIMIT_DATA, memory_limit());
	lower_limit(RLIMIT_CORE, 0);
	lower_limit(RLIMIT_NOFILE, 32);
	TRY(drop_privileges());
	return filter_system_calls();
}
