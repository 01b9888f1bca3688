/*
 * CoreSight in perf.data. AUXTRACE_INFO has three words: the version, the PMU's type above the
 * number of CPUs, and whether it is a snapshot. Then, for each CPU, a magic number, the CPU, the
 * number of registers (from version 1 on) and the registers of its trace unit.
 */
#pragma once

#include <stdint.h>

#define CORESIGHT_MAGIC_ETM3 0x3030303030303030ULL
#define CORESIGHT_MAGIC_ETM4 0x4040404040404040ULL
#define CORESIGHT_MAGIC_ETE 0x5050505050505050ULL

/* ETE has all of these. ETMv4 has no TRCDEVARCH, so its source of time comes one word sooner. */
enum coresight_register {
	TRCCONFIGR,
	TRCTRACEIDR,
	TRCIDR0,
	TRCIDR1,
	TRCIDR2,
	TRCIDR8,
	TRCAUTHSTATUS,
	TRCDEVARCH,
	TRACE_TIME_SOURCE,
	CORESIGHT_REGISTERS,
};

enum {
	TRCCONFIGR_BRANCH_BROADCAST = 1 << 3,
	TRCCONFIGR_CYCLE_COUNTS = 1 << 4,
	TRCCONFIGR_CONTEXT_ID = 1 << 6,
	/* A kernel that runs at EL2 keeps the thread's id where a virtual machine's would be. */
	TRCCONFIGR_CONTEXT_ID_EL2 = 1 << 7 | 1 << 15,
	TRCCONFIGR_TIMESTAMPS = 1 << 11,
	TRCCONFIGR_RETURN_STACK = 1 << 12,
};

/* Only then are timestamps the CPU's counter. Otherwise nothing relates them to other clocks. */
#define TRACE_TIME_SOURCE_VIRTUAL 1
