// Agent records an agent loop, replays it with its server gone, changes it and shows
// where the two versions differ.
//
//	go run ./examples/agent [DIR]
//
// The tapes are left in DIR if one is given.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"path/filepath"

	"github.com/reprise/reprise/tape"
	"github.com/reprise/reprise/tape/httptape"
)

const complaint = "My teapot arrived broken. It is order A-1042."

// The local server has a new port each time.
var options = httptape.Options{IgnoreHost: true}

func main() {
	if err := run(os.Args[1:]); err != nil {
		log.Fatal(err)
	}
}

func run(args []string) error {
	if len(args) > 0 {
		return demonstrate(os.Stdout, args[0])
	}
	dir, err := os.MkdirTemp("", "agent")
	if err != nil {
		return err
	}
	return errors.Join(demonstrate(os.Stdout, dir), os.RemoveAll(dir))
}

func demonstrate(out io.Writer, dir string) error {
	current := Agent{Output: out}
	changed := Agent{Output: out, KeepShipping: true}

	fmt.Fprintln(out, "1. Record")
	before, err := record(current, filepath.Join(dir, "before.tape.jsonl"))
	if err != nil {
		return err
	}

	fmt.Fprintln(out, "\n\n2. Replay, with no server and no key")
	if err := replay(current, before); err != nil {
		return err
	}

	fmt.Fprintln(out, "\n\n3. Replay the changed agent")
	miss, caught := errors.AsType[*tape.MismatchError](replay(changed, before))
	if !caught {
		return errors.New("the change went unnoticed")
	}
	fmt.Fprintf(out, "\n%v\n", miss)

	fmt.Fprintln(out, "\n4. Record the changed agent, and diff")
	after, err := record(changed, filepath.Join(dir, "after.tape.jsonl"))
	if err != nil {
		return err
	}
	byMeaning, err := httptape.Frame(options)
	if err != nil {
		return err
	}
	for _, divergence := range tape.Diff(before, after, byMeaning) {
		fmt.Fprintf(out, "\n%v", divergence)
	}
	fmt.Fprintln(out)
	return nil
}

// record runs agent against a live server, and returns its tape as read back from path.
func record(agent Agent, path string) (*tape.Tape, error) {
	server := startServer()
	defer server.Close()
	agent.BaseURL = server.URL
	agent.APIKey = apiKey
	recorder := tape.NewRecorder()
	if _, err := handle(agent, recorder); err != nil {
		return nil, err
	}
	if err := recorder.Tape().Save(path); err != nil {
		return nil, err
	}
	return tape.Load(path)
}

func replay(agent Agent, recorded *tape.Tape) error {
	agent.BaseURL = "http://offline.invalid"
	agent.APIKey = "none"
	playback := recorded.Play()
	_, err := handle(agent, playback)
	return errors.Join(playback.Stop(), err)
}

// handle is the same code live and replayed.
func handle(agent Agent, deck tape.Deck) (string, error) {
	transport, err := httptape.New(deck, options)
	if err != nil {
		return "", err
	}
	agent.Client = transport.Client()
	return agent.Handle(context.Background(), complaint)
}
