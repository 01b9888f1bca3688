// Does as much work as each line asks for, partly on the system stack, and prints the nanoseconds.
package main

import (
	"fmt"
	"runtime"
	"time"
)

var sink uint64

func main() {
	var callers [32]uintptr
	fmt.Println("ready")
	for count := 0; ; {
		if _, problem := fmt.Scan(&count); problem != nil {
			return
		}
		start := time.Now()
		for i := 0; i < count; i++ {
			runtime.Callers(0, callers[:])
			for j := 0; j < 1000; j++ {
				sink = sink*sink + 1
			}
		}
		fmt.Println(time.Since(start).Nanoseconds())
	}
}
