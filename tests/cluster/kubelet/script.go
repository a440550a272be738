package kubelet

import (
	"slices"
	"strconv"
	"time"
)

// ReleaseAnnotation on a pod names the container whose Hold is over.
const ReleaseAnnotation = "kubelet.syncsleuth.io/release"

// scriptCommand marks a container whose arguments are steps. In YAML:
//
//	command: [stand-in]
//	args: [log starting, hold, exit 1]
const scriptCommand = "stand-in"

// A Step is one thing that a container does. A container that runs out of steps exits with 0.
type Step string

const (
	// Hold runs until the pod is deleted, or ReleaseAnnotation names the container.
	Hold Step = "hold"
	// OutOfMemory ends the container as the kernel would.
	OutOfMemory Step = "oom"
)

// Log prints a line.
func Log(line string) Step { return Step("log " + line) }

// Work runs for a while.
func Work(d time.Duration) Step { return Step("work " + d.String()) }

// Message sets the termination message.
func Message(text string) Step { return Step("message " + text) }

// Exit ends the container.
func Exit(code int) Step { return Step("exit " + strconv.Itoa(code)) }

// Require exits with 1 unless two words are the same. An engine can fill in one, such as the number of the attempt.
func Require(got, want string) Step { return Step("require " + got + " " + want) }

// CannotStart, as the first step, keeps the container waiting for a reason such as ImagePullBackOff.
func CannotStart(reason string) Step { return Step("cannot-start " + reason) }

// Script returns a container that takes those steps.
func Script(name string, steps ...Step) Container {
	return Container{Name: name, Image: "registry.example.com/tests:1.0", Command: []string{scriptCommand}, Args: steps}
}

// script returns the container's steps. Without any, a server runs until it is deleted, and a Job's container passes
// after a second.
func (c Container) script(server bool) []Step {
	switch {
	// Argo Workflows puts its own command in front.
	case slices.Contains(c.Command, scriptCommand):
		return c.Args
	case c.isTektonStep() && c.tektonFlag("-entrypoint") == scriptCommand:
		return c.Args[slices.Index(c.Args, "--")+1:]
	case server:
		return []Step{Hold}
	default:
		return []Step{Work(time.Second)}
	}
}
