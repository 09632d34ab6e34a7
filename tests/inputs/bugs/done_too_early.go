// A worker says that it is done before it sends its result, so the channel may be closed with the
// result still to come.
// finds: exit
package main

import "sync"

var fixed string

func square(n int, results chan<- int, workers *sync.WaitGroup) {
	if fixed == "yes" {
		defer workers.Done()
	} else {
		workers.Done()
	}
	results <- n * n
}

func main() {
	inputs := []int{3, 4}
	results := make(chan int, len(inputs))
	var workers sync.WaitGroup
	workers.Add(len(inputs))
	for _, n := range inputs {
		go square(n, results, &workers)
	}
	workers.Wait()
	close(results)

	sum := 0
	for result := range results {
		sum += result
	}
	if sum != 25 {
		panic("a result is missing")
	}
}
