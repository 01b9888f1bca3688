// Adds work in C to shares.go. The C code uses the frame pointer for a value of its own.
package main

/*
__attribute__((noinline)) void c_leaf(void)
{
	__asm__ volatile("mov $1000000, %%ebp; 1: dec %%ebp; jnz 1b" ::: "rbp", "cc");
}

__attribute__((noinline)) void c_caller(void)
{
	c_leaf();
	__asm__ volatile("");
}
*/
import "C"

//go:noinline
func foreign() {
	C.c_caller()
}

func init() {
	kinds["cgo"] = foreign
}
