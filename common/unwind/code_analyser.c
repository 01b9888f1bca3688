#include "common/unwind/code_analyser.h"

#include "common/unwind/arm64_analysis.h"
#include "common/unwind/arm64_idioms.h"
#include "common/unwind/x86_analysis.h"
#include "common/unwind/x86_idioms.h"

static const struct code_analyser x86 = {
	.analyse_exits = x86_analyse_exits,
	.analyse_prologue = x86_analyse_prologue,
	.infer_plt_rule = x86_infer_plt_rule,
	.infer_signal_rule = x86_infer_signal_rule,
	.amend_row = x86_amend_row,
	.clone_side = x86_clone_side,
	.runs_straight = x86_runs_straight,
	.follows_call = x86_follows_call,
	.traps_at = x86_traps_at,
	.flow_of = x86_flow_of,
};

static const struct code_analyser arm64 = {
	.analyse_exits = arm64_analyse_exits,
	.analyse_prologue = arm64_analyse_prologue,
	.infer_plt_rule = arm64_infer_plt_rule,
	.infer_signal_rule = arm64_infer_signal_rule,
	.amend_row = arm64_amend_row,
	.clone_side = arm64_clone_side,
	.runs_straight = arm64_runs_straight,
	.follows_call = arm64_follows_call,
	.traps_at = arm64_traps_at,
};

const struct code_analyser *code_analyser_for(const struct architecture *architecture)
{
	return architecture->elf_machine == EM_AARCH64 ? &arm64 : &x86;
}
