package main

import (
	"bufio"
	"context"
	"fmt"
	"strings"

	"golang.org/x/term"
)

// ask returns nil if the answer is yes. Without a terminal it names the flag that answers for a script.
func (g *globals) ask(ctx context.Context, question, flag string) error {
	if !term.IsTerminal(int(g.stdin.Fd())) {
		return fail(exitUsage, "there is no terminal to ask on: add %s to go ahead", flag)
	}
	fmt.Fprint(g.stderr, question, " [y/N] ")
	typed := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(g.stdin).ReadString('\n') // With no line, the answer is no.
		typed <- strings.ToLower(strings.TrimSpace(line))
	}()
	select {
	case <-ctx.Done():
		return ctx.Err()
	case line := <-typed:
		if line != "y" && line != "yes" {
			return fail(exitNo, "nothing was changed")
		}
		return nil
	}
}
