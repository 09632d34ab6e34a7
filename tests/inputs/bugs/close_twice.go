// Stop closes a channel unless it is closed already. Two goroutines can both find it open, and the
// second close panics.
// finds: exit
package main

import "sync"

var fixed string

type server struct {
	stopping sync.Mutex
	stopped  chan struct{}
}

func (s *server) stop() {
	if fixed == "yes" {
		s.stopping.Lock()
		defer s.stopping.Unlock()
	}
	select {
	case <-s.stopped:
	default:
		close(s.stopped)
	}
}

func main() {
	s := &server{stopped: make(chan struct{})}
	var callers sync.WaitGroup
	callers.Add(2)
	for i := 0; i < 2; i++ {
		go func() {
			defer callers.Done()
			s.stop()
		}()
	}
	callers.Wait()
}
