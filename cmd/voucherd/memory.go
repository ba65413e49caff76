package main

import (
	"os"
	"runtime"
)

// heapFloor is address space that is never touched. The collector counts it as live, and so runs a
// third as often while the real heap is small. A higher GOGC would also multiply a reload's heap.
//
// Measured: 7% less of voucherd's CPU for an order (docs/performance.md).
const heapFloor = 48 << 20

// raiseHeapFloor reserves heapFloor until release is called. It does nothing if GOGC or GOMEMLIMIT is set.
func raiseHeapFloor() (release func()) {
	var floor []byte
	if os.Getenv("GOGC") == "" && os.Getenv("GOMEMLIMIT") == "" {
		floor = make([]byte, heapFloor)
	}
	return func() { runtime.KeepAlive(floor) }
}
