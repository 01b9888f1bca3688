/* Has the symbols of a version of CPython that does not exist. */
#include "workload.h"

const unsigned long Py_Version = 0x036300f0; /* 3.99.0 */

KEPT void _PyEval_EvalFrameDefault(void)
{
	burn(50);
}

KEPT void PyEval_EvalFrameEx(void)
{
	_PyEval_EvalFrameDefault();
	NO_TAIL_CALL();
}

int main(void)
{
	say("ready");
	await_line();
	PyEval_EvalFrameEx();
	return 0;
}
