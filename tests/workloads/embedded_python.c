/* Runs Python from its shared library. */
int Py_BytesMain(int count, char **arguments);

int main(int count, char **arguments)
{
	return Py_BytesMain(count, arguments);
}
