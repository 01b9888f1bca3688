#include "common/syscalls/signature.h"

#include "common/base/text.h"

#define DATA_SHOWN 32
#define SOCKET_ADDRESS_MAX 128

/* clang-format off */
static const struct argument_type types[] = {
	{"int", FORM_INT, {0}},		{"uint", FORM_UNSIGNED, {0}},	{"long", FORM_LONG, {0}},
	{"size", FORM_SIZE, {0}},	{"offset", FORM_OFFSET, {0}},	{"pages", FORM_PAGES, {0}},
	{"hex", FORM_HEX, {0}},		{"ptr", FORM_POINTER, {0}},	{"mode", FORM_MODE, {0}},
	{"creation", FORM_CREATION_MODE, {0}},				{"fd", FORM_DESCRIPTOR, {0}},

	{"path", FORM_PATH, {CAPTURE_TEXT, SIZE_FIXED, SYSCALL_MEMORY_MAX}},
	{"program", FORM_PATH, {CAPTURE_PROGRAM, SIZE_FIXED, SYSCALL_MEMORY_MAX}},
	{"path_out", FORM_PATH, {CAPTURE_OUTPUT, SIZE_RESULT, SYSCALL_MEMORY_MAX}},
	{"text", FORM_TEXT, {CAPTURE_TEXT, SIZE_FIXED, SYSCALL_MEMORY_MAX}},
	{"argv", FORM_TEXTS, {CAPTURE_TEXTS, SIZE_FIXED, SYSCALL_MEMORY_MAX}},
	{"data", FORM_BYTES, {CAPTURE_INPUT, SIZE_NEXT_ARGUMENT, DATA_SHOWN}},
	{"data_out", FORM_BYTES, {CAPTURE_OUTPUT, SIZE_RESULT, DATA_SHOWN}},
	{"sockaddr", FORM_SOCKET_ADDRESS, {CAPTURE_INPUT, SIZE_NEXT_ARGUMENT, SOCKET_ADDRESS_MAX}},
	{"timespec", FORM_TIMESPEC, {CAPTURE_INPUT, SIZE_FIXED, 16}},
	{"timespec32", FORM_TIMESPEC, {CAPTURE_INPUT, SIZE_FIXED, 8}},
	{"fd_pair", FORM_DESCRIPTOR_PAIR, {CAPTURE_OUTPUT, SIZE_FIXED, 8}},

#define NAMED(name) {#name, FORM_NAMED, {0}}
	NAMED(access),	   NAMED(advice),     NAMED(arch_prctl),  NAMED(at),	     NAMED(clock),
	NAMED(clone),	   NAMED(dirfd),      NAMED(domain),	  NAMED(epoll_op),   NAMED(fadvice),
	NAMED(fcntl),	   NAMED(fd_flags),   NAMED(flock),	  NAMED(futex),	     NAMED(ioctl),
	NAMED(map),	   NAMED(message),    NAMED(open),	  NAMED(prot),	     NAMED(random),
	NAMED(remap),	   NAMED(rename),     NAMED(resource),	  NAMED(shutdown),   NAMED(signal),
	NAMED(sigmask),	   NAMED(socket),     NAMED(socket_flags), NAMED(level),     NAMED(timer),
	NAMED(unlink),	   NAMED(wait),	      NAMED(whence),	  NAMED(access_at),  NAMED(statx), 
#undef NAMED
};

struct signature_row {
	const char *arguments, *calls; /* words with one blank between them */
};

/* These come first for a 32-bit program. */
static const struct signature_row rows_32[] = {
	{"ptr", "mmap select"},
	{"timespec32 ptr", "nanosleep"},
	{"clock timer timespec32 ptr", "clock_nanosleep"},
	{"clone ptr ptr ptr ptr", "clone"},
	{"fd offset size fadvice", "fadvise64"},
	{"fd offset offset fadvice", "fadvise64_64"},
	{"fd ptr int offset", "preadv pwritev"},
	{"fd ptr int offset hex", "preadv2 pwritev2"},
};

static const struct signature_row rows[] = {
	{"", "fork vfork getpid getppid gettid getuid geteuid getgid getegid getuid32 geteuid32 "
	     "getgid32 getegid32 getpgrp setsid sched_yield pause sync munlockall inotify_init "
	     "rt_sigreturn sigreturn restart_syscall vhangup"},

	/* Files, by path. */
	{"path", "chdir chroot rmdir unlink acct swapoff"},
	{"path open creation", "open"},
	{"dirfd path open creation", "openat"},
	{"dirfd path ptr size", "openat2"},
	{"path mode", "creat mkdir chmod"},
	{"dirfd path mode", "mkdirat fchmodat"},
	{"dirfd path mode at", "fchmodat2"},
	{"path mode hex", "mknod"},
	{"dirfd path mode hex", "mknodat"},
	{"path ptr", "stat lstat stat64 lstat64 oldstat oldlstat statfs utime utimes"},
	{"path size ptr", "statfs64"},
	{"dirfd path ptr at", "newfstatat fstatat64 utimensat utimensat_time64"},
	{"dirfd path ptr", "futimesat"},
	{"dirfd path statx hex ptr", "statx"},
	{"path access", "access"},
	{"dirfd path access", "faccessat"},
	{"dirfd path access access_at", "faccessat2"},
	{"path path", "rename link symlink pivot_root"},
	{"path dirfd path", "symlinkat"},
	{"dirfd path dirfd path", "renameat"},
	{"dirfd path dirfd path rename", "renameat2"},
	{"dirfd path dirfd path at", "linkat"},
	{"dirfd path dirfd path hex", "move_mount"},
	{"dirfd path unlink", "unlinkat"},
	{"path path_out size", "readlink"},
	{"dirfd path path_out size", "readlinkat"},
	{"path_out size", "getcwd"},
	{"path int int", "chown lchown chown32 lchown32"},
	{"dirfd path int int at", "fchownat"},
	{"path long", "truncate"},
	{"path offset", "truncate64"},
	{"path text ptr size", "getxattr lgetxattr"},
	{"path text data size hex", "setxattr lsetxattr"},
	{"path ptr size", "listxattr llistxattr"},
	{"path text", "removexattr lremovexattr"},
	{"fd path hex", "inotify_add_watch"},
	{"dirfd path ptr ptr at", "name_to_handle_at"},
	{"dirfd path hex", "open_tree fspick"},
	{"dirfd path at ptr size", "mount_setattr"},
	{"text path text hex ptr", "mount"},
	{"path hex", "umount2 swapon"},

	/* Files, by descriptor. */
	{"fd", "close dup fsync fdatasync syncfs fchdir"},
	{"fd fd", "dup2"},
	{"fd fd fd_flags", "dup3"},
	{"uint uint hex", "close_range"},
	{"fd data_out size", "read"},
	{"fd data size", "write"},
	{"fd data_out size offset", "pread64"},
	{"fd data size offset", "pwrite64"},
	{"fd ptr int", "readv writev"},
	{"fd ptr int long", "preadv pwritev"},
	{"fd ptr int long long hex", "preadv2 pwritev2"},
	{"fd long whence", "lseek"},
	{"fd uint uint ptr whence", "_llseek"},
	{"fd ptr", "fstat fstat64 oldfstat fstatfs timerfd_gettime timerfd_gettime64"},
	{"fd size ptr", "fstatfs64"},
	{"fd ptr size", "getdents getdents64 flistxattr"},
	{"fd fcntl hex", "fcntl fcntl64"},
	{"fd ioctl hex", "ioctl"},
	{"fd flock", "flock"},
	{"fd mode", "fchmod"},
	{"fd int int", "fchown fchown32"},
	{"fd long", "ftruncate"},
	{"fd offset", "ftruncate64"},
	{"fd hex offset offset", "fallocate"},
	{"fd offset size fadvice", "fadvise64"},
	{"fd offset size", "readahead"},
	{"fd offset offset hex", "sync_file_range"},
	{"fd text ptr size", "fgetxattr"},
	{"fd text data size hex", "fsetxattr"},
	{"fd text", "fremovexattr"},
	{"fd fd ptr size", "sendfile sendfile64"},
	{"fd ptr fd ptr size hex", "splice copy_file_range"},
	{"fd fd size hex", "tee"},
	{"fd ptr size hex", "vmsplice"},
	{"fd_pair", "pipe"},
	{"fd_pair fd_flags", "pipe2"},
	{"text hex", "memfd_create fsopen delete_module"},
	{"fd text hex", "finit_module"},
	{"fd int", "listen inotify_rm_watch"},
	{"fd hex", "setns"},

	/* Waiting for descriptors. */
	{"ptr uint int", "poll"},
	{"ptr uint ptr ptr size", "ppoll ppoll_time64"},
	{"int ptr ptr ptr ptr", "select _newselect"},
	{"int ptr ptr ptr ptr ptr", "pselect6 pselect6_time64"},
	{"fd_flags", "epoll_create1 inotify_init1"},
	{"fd epoll_op fd ptr", "epoll_ctl"},
	{"fd ptr int int", "epoll_wait"},
	{"fd ptr int int ptr size", "epoll_pwait"},
	{"fd ptr int ptr ptr size", "epoll_pwait2"},
	{"uint fd_flags", "eventfd2"},
	{"fd ptr size fd_flags", "signalfd4"},
	{"clock fd_flags", "timerfd_create"},
	{"fd timer ptr ptr", "timerfd_settime timerfd_settime64"},
	{"uint ptr", "io_uring_setup io_setup"},
	{"fd uint uint hex ptr size", "io_uring_enter"},
	{"fd uint ptr uint", "io_uring_register"},
	{"hex long ptr", "io_submit"},
	{"hex long long ptr ptr", "io_getevents"},

	/* Sockets. */
	{"domain socket int", "socket"},
	{"domain socket int fd_pair", "socketpair"},
	{"fd sockaddr uint", "connect bind"},
	{"fd ptr ptr", "accept getsockname getpeername"},
	{"fd ptr ptr socket_flags", "accept4"},
	{"fd data size message", "send"},
	{"fd data_out size message", "recv"},
	{"fd data size message sockaddr uint", "sendto"},
	{"fd data_out size message ptr ptr", "recvfrom"},
	{"fd ptr message", "sendmsg recvmsg"},
	{"fd ptr uint message", "sendmmsg"},
	{"fd ptr uint message ptr", "recvmmsg recvmmsg_time64"},
	{"fd level int ptr uint", "setsockopt"},
	{"fd level int ptr ptr", "getsockopt"},
	{"fd shutdown", "shutdown"},
	{"int ptr", "socketcall"},

	/* Memory. */
	{"ptr size prot map fd hex", "mmap"},
	{"ptr size prot map fd pages", "mmap2"},
	{"ptr size", "munmap mlock munlock set_robust_list"},
	{"ptr size prot", "mprotect"},
	{"ptr size prot int", "pkey_mprotect"},
	{"ptr size size remap ptr", "mremap"},
	{"ptr size advice", "madvise"},
	{"ptr size hex", "msync mlock2 mseal"},
	{"ptr size ptr", "mincore"},
	{"ptr size int ptr size hex", "mbind"},
	{"ptr ptr size ptr hex", "get_mempolicy"},
	{"int ptr size", "set_mempolicy semop"},
	{"hex size hex", "shmget"},
	{"int ptr hex", "shmat"},
	{"int int ptr", "shmctl msgctl"},
	{"hex int hex", "semget"},
	{"int int int hex", "semctl"},
	{"int ptr size ptr", "semtimedop"},
	{"int ptr size ptr size hex", "process_vm_readv process_vm_writev"},

	/* Processes and signals. */
	{"program argv ptr", "execve"},
	{"dirfd path argv ptr at", "execveat"},
	{"clone ptr ptr ptr ptr", "clone"},
	{"ptr size", "clone3"},
	{"clone", "unshare"},
	{"int", "exit exit_group getpgid getsid setuid setgid setuid32 setgid32 setfsuid setfsgid "
		"nice epoll_create sched_getscheduler sched_get_priority_max "
		"sched_get_priority_min timer_delete timer_getoverrun"},
	{"uint", "alarm eventfd"},
	{"int ptr wait ptr", "wait4"},
	{"int ptr wait", "waitpid"},
	{"int int ptr wait ptr", "waitid"},
	{"int signal", "kill tkill"},
	{"int int signal", "tgkill"},
	{"fd signal ptr hex", "pidfd_send_signal"},
	{"int hex", "pidfd_open"},
	{"fd int hex", "pidfd_getfd"},
	{"signal ptr ptr size", "rt_sigaction"},
	{"signal ptr ptr", "sigaction"},
	{"sigmask ptr ptr size", "rt_sigprocmask"},
	{"ptr size", "rt_sigsuspend rt_sigpending"},
	{"ptr ptr ptr size", "rt_sigtimedwait rt_sigtimedwait_time64"},
	{"int signal ptr", "rt_sigqueueinfo"},
	{"int int", "setpgid setreuid setregid setreuid32 setregid32 getpriority ioprio_get"},
	{"int int int", "setresuid setresgid setresuid32 setresgid32 setpriority ioprio_set"},
	{"ptr ptr ptr", "getresuid getresgid getresuid32 getresgid32 getcpu"},
	{"int ptr", "getgroups setgroups getgroups32 setgroups32 getrusage getitimer sched_getparam "
		    "sched_setparam timer_gettime"},
	{"int ptr ptr", "setitimer get_robust_list"},
	{"int int ptr", "sched_setscheduler"},
	{"int size ptr", "sched_getaffinity sched_setaffinity"},
	{"resource ptr", "getrlimit setrlimit ugetrlimit"},
	{"int resource ptr ptr", "prlimit64"},
	{"int hex hex hex hex", "prctl"},
	{"arch_prctl hex", "arch_prctl"},
	{"long int ptr hex", "ptrace"},
	{"ptr uint hex hex", "rseq"},
	{"ptr futex int ptr ptr hex", "futex futex_time64"},
	{"mode", "umask"},
	{"hex", "personality mlockall"},
	{"uint hex ptr", "seccomp"},
	{"int ptr uint", "bpf"},
	{"ptr int int fd hex", "perf_event_open"},
	{"int hex int", "membarrier"},

	/* Time, and the rest. */
	{"timespec ptr", "nanosleep"},
	{"clock timer timespec ptr", "clock_nanosleep clock_nanosleep_time64"},
	{"clock ptr", "clock_gettime clock_settime clock_getres clock_gettime64 clock_settime64 "
		      "clock_getres_time64"},
	{"clock ptr ptr", "timer_create"},
	{"int timer ptr ptr", "timer_settime timer_settime64"},
	{"ptr size random", "getrandom"},
	{"data size", "sethostname setdomainname"},
	{"ptr ptr", "gettimeofday settimeofday sigaltstack capget capset"},
	{"ptr", "brk uname sysinfo times time set_tid_address set_thread_area get_thread_area shmdt "
		"adjtimex"},
};

static const struct {
	enum syscall_result result;
	const char *calls;
} results[] = {
	{RESULT_ADDRESS, "brk mmap mmap2 mremap shmat"},
	{RESULT_MODE, "umask"},
	{RESULT_NONE, "exit exit_group"},
};

static const char *const socket_calls[] = {
	NULL, "socket", "bind", "connect", "listen", "accept", "getsockname", "getpeername",
	"socketpair", "send", "recv", "sendto", "recvfrom", "shutdown", "setsockopt", "getsockopt",
	"sendmsg", "recvmsg", "accept4", "recvmmsg", "sendmmsg",
};
/* clang-format on */

static bool has_word(const char *words, const char *word)
{
	size_t length = strlen(word);

	for (const char *at = words; length && (at = strstr(at, word)); at++)
		if ((at == words || at[-1] == ' ') && (!at[length] || at[length] == ' '))
			return true;
	return false;
}

static const char *find_arguments(const struct signature_row *table, size_t count, const char *name)
{
	for (size_t i = 0; i < count; i++)
		if (has_word(table[i].calls, name))
			return table[i].arguments;
	return NULL;
}

static const struct argument_type *type_named(const char *word, size_t length)
{
	for (size_t i = 0; i < ARRAY_SIZE(types); i++)
		if (strlen(types[i].name) == length && memcmp(types[i].name, word, length) == 0)
			return &types[i];
	abort();
}

struct syscall_signature syscall_signature_of(struct syscall_abi abi, const char *name)
{
	struct syscall_signature signature = {0};
	const char *words = NULL;
	size_t slot = 0;

	if (name && abi.is_32_bit)
		words = find_arguments(rows_32, ARRAY_SIZE(rows_32), name);
	if (name && !words)
		words = find_arguments(rows, ARRAY_SIZE(rows), name);
	for (words = words ?: "hex hex hex hex hex hex"; *words; words += *words == ' ') {
		const struct argument_type *type = type_named(words, strcspn(words, " "));
		size_t width = abi.is_32_bit && type->form == FORM_OFFSET ? 2 : 1;

		/* Arm starts a pair at an even register. */
		slot += width == 2 && syscall_abi_is_arm(abi) ? slot % 2 : 0;
		if (slot + width > SYSCALL_ARGUMENTS)
			break;
		signature.arguments[signature.count++] =
			(struct syscall_argument){type, (uint8_t)slot};
		slot += width;
		words += strlen(type->name);
	}
	for (size_t i = 0; name && i < ARRAY_SIZE(results); i++)
		if (has_word(results[i].calls, name))
			signature.result = results[i].result;
	return signature;
}

const char *socketcall_name(uint64_t number)
{
	return number < ARRAY_SIZE(socket_calls) ? socket_calls[number] : NULL;
}
