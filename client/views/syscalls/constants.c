#include "client/views/syscalls/constants.h"

#include "common/base/text.h"

#include <fcntl.h>
#include <linux/fs.h>
#include <linux/futex.h>
#include <netinet/in.h>
#include <sched.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/file.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define FIRST_RESTART_ERROR 512
#define FIRST_REALTIME_SIGNAL 32
#define OPEN_TMPFILE_BIT 0x400000

/* It applies where the bits of `mask` are `value`, and have no name yet. */
struct constant {
	uint32_t value, mask;
	const char *name;
};

#define FLAG(name)                                                                                 \
	{                                                                                          \
		(uint32_t)(name), (uint32_t)(name), #name                                          \
	}
#define BIT(value, name)                                                                           \
	{                                                                                          \
		value, value, #name                                                                \
	}
#define WHOLE(name)                                                                                \
	{                                                                                          \
		(uint32_t)(name), UINT32_MAX, #name                                                \
	}
#define NUMBER(value, name)                                                                        \
	{                                                                                          \
		value, UINT32_MAX, #name                                                           \
	}
#define FIELD(mask, name)                                                                          \
	{                                                                                          \
		name, mask, #name                                                                  \
	}
#define FUTEX_OPERATION(name)                                                                      \
	{name, 0xff, #name},                                                                       \
	{                                                                                          \
		(name) | FUTEX_PRIVATE_FLAG, 0xff, #name "_PRIVATE"                                \
	}
#define TABLE(...)                                                                                 \
	(const struct constant[])                                                                  \
	{                                                                                          \
		__VA_ARGS__,                                                                       \
		{                                                                                  \
			0                                                                          \
		}                                                                                  \
	}

/* clang-format off */
#define OPEN_FLAGS(directory, no_follow, direct, large_file) TABLE(				\
	FIELD(O_ACCMODE, O_RDONLY), FIELD(O_ACCMODE, O_WRONLY), FIELD(O_ACCMODE, O_RDWR),	\
	FLAG(O_CREAT), FLAG(O_EXCL), FLAG(O_NOCTTY), FLAG(O_TRUNC), FLAG(O_APPEND),		\
	FLAG(O_NONBLOCK), FLAG(O_SYNC), FLAG(O_DSYNC), BIT(direct, O_DIRECT),			\
	BIT(large_file, O_LARGEFILE), BIT(no_follow, O_NOFOLLOW), FLAG(O_NOATIME),		\
	FLAG(O_CLOEXEC), FLAG(O_PATH), BIT(OPEN_TMPFILE_BIT | (directory), O_TMPFILE),		\
	BIT(directory, O_DIRECTORY), FLAG(FASYNC))

static const struct constant *const arm_open_flags = OPEN_FLAGS(0x4000, 0x8000, 0x10000, 0x20000);

static const struct {
	const char *type;
	const struct constant *constants;
} tables[] = {
	{"open", OPEN_FLAGS(0x10000, 0x20000, 0x4000, 0x8000)},
	{"dirfd", TABLE(WHOLE(AT_FDCWD))},
	{"at", TABLE(FLAG(AT_SYMLINK_NOFOLLOW), FLAG(AT_SYMLINK_FOLLOW), FLAG(AT_NO_AUTOMOUNT),
		     FLAG(AT_EMPTY_PATH), FLAG(AT_RECURSIVE))},
	{"statx", TABLE(FIELD(AT_STATX_SYNC_TYPE, AT_STATX_SYNC_AS_STAT), FLAG(AT_STATX_FORCE_SYNC),
			FLAG(AT_STATX_DONT_SYNC), FLAG(AT_SYMLINK_NOFOLLOW), FLAG(AT_NO_AUTOMOUNT),
			FLAG(AT_EMPTY_PATH))},
	{"access_at", TABLE(FLAG(AT_SYMLINK_NOFOLLOW), FLAG(AT_EACCESS), FLAG(AT_EMPTY_PATH))},
	{"unlink", TABLE(FLAG(AT_REMOVEDIR))},
	{"rename", TABLE(FLAG(RENAME_NOREPLACE), FLAG(RENAME_EXCHANGE), FLAG(RENAME_WHITEOUT))},
	{"access", TABLE(WHOLE(F_OK), FLAG(R_OK), FLAG(W_OK), FLAG(X_OK))},
	{"fd_flags", TABLE(FLAG(O_NONBLOCK), FLAG(O_CLOEXEC))},
	{"whence", TABLE(WHOLE(SEEK_SET), WHOLE(SEEK_CUR), WHOLE(SEEK_END), WHOLE(SEEK_DATA),
			 WHOLE(SEEK_HOLE))},
	{"flock", TABLE(FLAG(LOCK_SH), FLAG(LOCK_EX), FLAG(LOCK_NB), FLAG(LOCK_UN))},
	{"fadvice", TABLE(WHOLE(POSIX_FADV_NORMAL), WHOLE(POSIX_FADV_RANDOM),
			  WHOLE(POSIX_FADV_SEQUENTIAL), WHOLE(POSIX_FADV_WILLNEED),
			  WHOLE(POSIX_FADV_DONTNEED), WHOLE(POSIX_FADV_NOREUSE))},
	{"fcntl", TABLE(WHOLE(F_DUPFD), WHOLE(F_GETFD), WHOLE(F_SETFD), WHOLE(F_GETFL),
			WHOLE(F_SETFL), NUMBER(5, F_GETLK), NUMBER(6, F_SETLK), NUMBER(7, F_SETLKW),
			WHOLE(F_SETOWN), WHOLE(F_GETOWN), NUMBER(12, F_GETLK64),
			NUMBER(13, F_SETLK64), NUMBER(14, F_SETLKW64), WHOLE(F_OFD_GETLK),
			WHOLE(F_OFD_SETLK), WHOLE(F_OFD_SETLKW), WHOLE(F_DUPFD_CLOEXEC),
			WHOLE(F_SETPIPE_SZ), WHOLE(F_GETPIPE_SZ), WHOLE(F_ADD_SEALS),
			WHOLE(F_GET_SEALS))},
	{"ioctl", TABLE(WHOLE(TCGETS), WHOLE(TCSETS), WHOLE(TCSETSW), WHOLE(TCSETSF),
			WHOLE(TIOCSCTTY), WHOLE(TIOCGPGRP), WHOLE(TIOCSPGRP), WHOLE(TIOCGWINSZ),
			WHOLE(TIOCSWINSZ), WHOLE(FIONREAD), WHOLE(FIONBIO), WHOLE(FIONCLEX),
			WHOLE(FIOCLEX), WHOLE(FIOASYNC), WHOLE(FICLONE))},
	{"epoll_op", TABLE(WHOLE(EPOLL_CTL_ADD), WHOLE(EPOLL_CTL_DEL), WHOLE(EPOLL_CTL_MOD))},

	{"domain", TABLE(WHOLE(AF_UNSPEC), WHOLE(AF_UNIX), WHOLE(AF_INET), WHOLE(AF_INET6),
			 WHOLE(AF_NETLINK), WHOLE(AF_PACKET), WHOLE(AF_ALG), WHOLE(AF_VSOCK))},
	{"socket", TABLE(FIELD(0xf, SOCK_STREAM), FIELD(0xf, SOCK_DGRAM), FIELD(0xf, SOCK_RAW),
			 FIELD(0xf, SOCK_SEQPACKET), FLAG(SOCK_CLOEXEC), FLAG(SOCK_NONBLOCK))},
	{"socket_flags", TABLE(FLAG(SOCK_CLOEXEC), FLAG(SOCK_NONBLOCK))},
	{"level", TABLE(WHOLE(SOL_IP), WHOLE(SOL_SOCKET), NUMBER(IPPROTO_TCP, SOL_TCP),
			NUMBER(IPPROTO_UDP, SOL_UDP), WHOLE(SOL_IPV6), WHOLE(SOL_NETLINK))},
	{"message", TABLE(FLAG(MSG_OOB), FLAG(MSG_PEEK), FLAG(MSG_DONTROUTE), FLAG(MSG_TRUNC),
			  FLAG(MSG_DONTWAIT), FLAG(MSG_EOR), FLAG(MSG_WAITALL), FLAG(MSG_ERRQUEUE),
			  FLAG(MSG_NOSIGNAL), FLAG(MSG_MORE), FLAG(MSG_WAITFORONE),
			  FLAG(MSG_ZEROCOPY), FLAG(MSG_FASTOPEN), FLAG(MSG_CMSG_CLOEXEC))},
	{"shutdown", TABLE(WHOLE(SHUT_RD), WHOLE(SHUT_WR), WHOLE(SHUT_RDWR))},

	{"prot", TABLE(WHOLE(PROT_NONE), FLAG(PROT_READ), FLAG(PROT_WRITE), FLAG(PROT_EXEC),
		       FLAG(PROT_GROWSDOWN))},
	{"map", TABLE(FIELD(MAP_TYPE, MAP_SHARED), FIELD(MAP_TYPE, MAP_PRIVATE),
		      FIELD(MAP_TYPE, MAP_SHARED_VALIDATE), FLAG(MAP_FIXED), FLAG(MAP_ANONYMOUS),
		      BIT(0x40, MAP_32BIT), FLAG(MAP_NORESERVE), FLAG(MAP_POPULATE),
		      FLAG(MAP_NONBLOCK), FLAG(MAP_GROWSDOWN), FLAG(MAP_DENYWRITE),
		      FLAG(MAP_EXECUTABLE), FLAG(MAP_LOCKED), FLAG(MAP_STACK), FLAG(MAP_HUGETLB),
		      FLAG(MAP_SYNC), FLAG(MAP_FIXED_NOREPLACE))},
	{"remap", TABLE(FLAG(MREMAP_MAYMOVE), FLAG(MREMAP_FIXED), FLAG(MREMAP_DONTUNMAP))},
	{"advice", TABLE(WHOLE(MADV_NORMAL), WHOLE(MADV_RANDOM), WHOLE(MADV_SEQUENTIAL),
			 WHOLE(MADV_WILLNEED), WHOLE(MADV_DONTNEED), WHOLE(MADV_FREE),
			 WHOLE(MADV_REMOVE), WHOLE(MADV_DONTFORK), WHOLE(MADV_DOFORK),
			 WHOLE(MADV_MERGEABLE), WHOLE(MADV_HUGEPAGE), WHOLE(MADV_NOHUGEPAGE),
			 WHOLE(MADV_DONTDUMP), WHOLE(MADV_DODUMP), WHOLE(MADV_WIPEONFORK),
			 WHOLE(MADV_COLD), WHOLE(MADV_PAGEOUT))},

	{"clone", TABLE(FLAG(CLONE_VM), FLAG(CLONE_FS), FLAG(CLONE_FILES), FLAG(CLONE_SIGHAND),
			FLAG(CLONE_PIDFD), FLAG(CLONE_PTRACE), FLAG(CLONE_VFORK), FLAG(CLONE_PARENT),
			FLAG(CLONE_THREAD), FLAG(CLONE_NEWNS), FLAG(CLONE_SYSVSEM),
			FLAG(CLONE_SETTLS), FLAG(CLONE_PARENT_SETTID), FLAG(CLONE_CHILD_CLEARTID),
			FLAG(CLONE_UNTRACED), FLAG(CLONE_CHILD_SETTID), FLAG(CLONE_NEWCGROUP),
			FLAG(CLONE_NEWUTS), FLAG(CLONE_NEWIPC), FLAG(CLONE_NEWUSER),
			FLAG(CLONE_NEWPID), FLAG(CLONE_NEWNET), FLAG(CLONE_IO),
			FIELD(CSIGNAL, SIGCHLD))},
	{"wait", TABLE(FLAG(WNOHANG), FLAG(WEXITED), FLAG(WSTOPPED), FLAG(WCONTINUED),
		       FLAG(WNOWAIT), FLAG(__WCLONE), FLAG(__WALL), FLAG(__WNOTHREAD))},
	{"sigmask", TABLE(WHOLE(SIG_BLOCK), WHOLE(SIG_UNBLOCK), WHOLE(SIG_SETMASK))},
	{"futex", TABLE(FUTEX_OPERATION(FUTEX_WAIT), FUTEX_OPERATION(FUTEX_WAKE),
			FUTEX_OPERATION(FUTEX_REQUEUE), FUTEX_OPERATION(FUTEX_CMP_REQUEUE),
			FUTEX_OPERATION(FUTEX_WAKE_OP), FUTEX_OPERATION(FUTEX_LOCK_PI),
			FUTEX_OPERATION(FUTEX_UNLOCK_PI), FUTEX_OPERATION(FUTEX_TRYLOCK_PI),
			FUTEX_OPERATION(FUTEX_WAIT_BITSET), FUTEX_OPERATION(FUTEX_WAKE_BITSET),
			FLAG(FUTEX_CLOCK_REALTIME))},
	{"resource", TABLE(WHOLE(RLIMIT_CPU), WHOLE(RLIMIT_FSIZE), WHOLE(RLIMIT_DATA),
			   WHOLE(RLIMIT_STACK), WHOLE(RLIMIT_CORE), WHOLE(RLIMIT_RSS),
			   WHOLE(RLIMIT_NPROC), WHOLE(RLIMIT_NOFILE), WHOLE(RLIMIT_MEMLOCK),
			   WHOLE(RLIMIT_AS), WHOLE(RLIMIT_LOCKS), WHOLE(RLIMIT_SIGPENDING),
			   WHOLE(RLIMIT_MSGQUEUE), WHOLE(RLIMIT_NICE), WHOLE(RLIMIT_RTPRIO),
			   WHOLE(RLIMIT_RTTIME))},
	{"arch_prctl", TABLE(NUMBER(0x1001, ARCH_SET_GS), NUMBER(0x1002, ARCH_SET_FS),
			     NUMBER(0x1003, ARCH_GET_FS), NUMBER(0x1004, ARCH_GET_GS))},

	{"clock", TABLE(WHOLE(CLOCK_REALTIME), WHOLE(CLOCK_MONOTONIC),
			WHOLE(CLOCK_PROCESS_CPUTIME_ID), WHOLE(CLOCK_THREAD_CPUTIME_ID),
			WHOLE(CLOCK_MONOTONIC_RAW), WHOLE(CLOCK_REALTIME_COARSE),
			WHOLE(CLOCK_MONOTONIC_COARSE), WHOLE(CLOCK_BOOTTIME), WHOLE(CLOCK_TAI))},
	{"timer", TABLE(FLAG(TIMER_ABSTIME))},
	{"random", TABLE(FLAG(GRND_NONBLOCK), FLAG(GRND_RANDOM), FLAG(GRND_INSECURE))},
};

/* The kernel's own, which a program never sees: the call is made again, or gives EINTR. */
static const char *const restart_errors[] = {
	"ERESTARTSYS", "ERESTARTNOINTR", "ERESTARTNOHAND", NULL, "ERESTART_RESTARTBLOCK",
};
/* clang-format on */

static const struct constant *table_of(struct syscall_abi abi, const char *type)
{
	if (text_equal(type, "open") && syscall_abi_is_arm(abi))
		return arm_open_flags;
	for (size_t i = 0; i < ARRAY_SIZE(tables); i++)
		if (text_equal(tables[i].type, type))
			return tables[i].constants;
	return NULL;
}

static bool add_signal(struct buffer *out, uint32_t number)
{
	if (number == SIGIO)
		buffer_add_text(out, "SIGIO");
	else if (number && number < FIRST_REALTIME_SIGNAL)
		buffer_printf(out, "SIG%s", sigabbrev_np((int)number));
	else
		return false;
	return true;
}

bool constants_add_names(struct buffer *out, struct syscall_abi abi, const char *type,
			 uint32_t value)
{
	uint32_t named = 0;

	if (!syscall_abi_has_usual_constants(abi))
		return false;
	if (text_equal(type, "signal"))
		return add_signal(out, value);
	for (const struct constant *each = table_of(abi, type); each && each->name; each++) {
		if ((value & each->mask) != each->value || named & each->mask)
			continue;
		buffer_add_text(out, named ? "|" : "");
		buffer_add_text(out, each->name);
		named |= each->mask;
	}
	if (named && value & ~named)
		buffer_printf(out, "|0x%x", value & ~named);
	return named;
}

bool open_flags_create(uint64_t flags)
{
	return flags & (O_CREAT | OPEN_TMPFILE_BIT);
}

const char *constants_error_name(struct syscall_abi abi, int number, const char **ret_description)
{
	size_t restart = (size_t)number - FIRST_RESTART_ERROR;

	*ret_description = restart < ARRAY_SIZE(restart_errors) ? "Interrupted by a signal"
								: strerrordesc_np(number);
	if (restart < ARRAY_SIZE(restart_errors))
		return restart_errors[restart];
	return syscall_abi_has_usual_constants(abi) ? strerrorname_np(number) : NULL;
}
