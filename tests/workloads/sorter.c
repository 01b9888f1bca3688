/* Formats, parses, sorts and looks up numbers for argv[1] rounds, of about 550,000 instructions. */
#include "workload.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>

#define COUNT 256

KEPT static unsigned next_number(unsigned *seed)
{
	*seed = *seed * 1103515245 + 12345;
	return *seed >> 12;
}

KEPT static int compare(const void *left, const void *right)
{
	long a = *(const long *)left, b = *(const long *)right;

	return (a > b) - (a < b);
}

KEPT static long through_text(unsigned number)
{
	char text[32];

	snprintf(text, sizeof(text), "%u", number);
	return strtol(text, NULL, 10);
}

KEPT static void keep(void *number)
{
	(void)number;
}

KEPT static long one_round(unsigned *seed)
{
	long numbers[COUNT];
	void *tree = NULL;

	for (size_t i = 0; i < COUNT; i++)
		numbers[i] = through_text(next_number(seed));
	qsort(numbers, COUNT, sizeof(*numbers), compare);
	for (size_t i = 0; i < COUNT; i++)
		tsearch(&numbers[i], &tree, compare);
	tdestroy(tree, keep);
	return numbers[COUNT / 2];
}

int main(int argc, char **argv)
{
	unsigned seed = 1;
	long sum = 0;

	for (long round = argc > 1 ? strtol(argv[1], NULL, 10) : 1; round > 0; round--)
		sum += one_round(&seed);
	printf("%ld\n", sum);
	return 0;
}
