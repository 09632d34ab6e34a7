// Goroutines that never yield are preempted by signals, for the scheduler and the collector.
// varies
// link: static pie
package main

import (
	"fmt"
	"runtime"
	"sync/atomic"
)

func main() {
	runtime.GOMAXPROCS(2)
	var started, stop int32
	results := make(chan int)
	const spinners = 4
	for i := 0; i < spinners; i++ {
		go func() {
			atomic.AddInt32(&started, 1)
			laps := 0
			for atomic.LoadInt32(&stop) == 0 {
				laps++
			}
			results <- laps
		}()
	}
	for atomic.LoadInt32(&started) < spinners {
		runtime.Gosched()
	}
	runtime.GC()
	atomic.StoreInt32(&stop, 1)
	for i := 0; i < spinners; i++ {
		fmt.Println(<-results)
	}
}
