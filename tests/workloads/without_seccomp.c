/* without_seccomp ERRNO COMMAND...: runs a command whose attempts to set a filter fail that way. */
#include <seccomp.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <unistd.h>

int main(int count, char **arguments)
{
	if (count < 3)
		return 2;

	uint32_t refusal = SCMP_ACT_ERRNO((uint32_t)strtoul(arguments[1], NULL, 10));
	scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);

	if (seccomp_rule_add(filter, refusal, SCMP_SYS(seccomp), 0) ||
	    seccomp_rule_add(filter, refusal, SCMP_SYS(prctl), 1,
			     SCMP_A0(SCMP_CMP_EQ, PR_SET_SECCOMP)) ||
	    seccomp_load(filter))
		return 1;
	execv(arguments[2], arguments + 2);
	return 127;
}
