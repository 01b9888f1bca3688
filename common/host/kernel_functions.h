/* The names of the running kernel's functions. */
#pragma once

/* Those that `name` may have been meant as, with commas between. NULL if it is one, or none is. */
char *kernel_functions_near(const char *name);
