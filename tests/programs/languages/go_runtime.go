// Go grows stacks, turns a fault into a panic, starts a child and serves a loopback connection.
// link: static
package main

import (
	"fmt"
	"io"
	"net"
	"os/exec"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func depth(n int) int {
	if n == 0 {
		return 0
	}
	return depth(n-1) + 1
}

func load(pointer *int) int {
	defer func() { fmt.Println("recovered:", recover()) }()
	return *pointer
}

func main() {
	fmt.Println(depth(100000), load(nil))
	listener := must(net.Listen("tcp4", "127.0.0.1:0"))
	go func() {
		server := must(listener.Accept())
		defer server.Close()
		must(server.Write(must(exec.Command("echo", "from a child").Output())))
	}()
	fmt.Printf("%s", must(io.ReadAll(must(net.Dial("tcp4", listener.Addr().String())))))
}
