package kubelet

import (
	"context"
	"fmt"
	"slices"
	"time"
)

// failsProbe reports whether a TCP probe names, by number, a port that the container does not declare. A container
// listens on the ports that it declares, and every other probe passes.
func (c Container) failsProbe(p *probe) bool {
	if p == nil || p.TCPSocket == nil {
		return false
	}
	number := p.TCPSocket.Port.IntValue()
	return number != 0 && !slices.Contains(c.Ports, port{number})
}

// probe reports the probes that fail, and stops a container whose liveness probe has failed often enough.
func (w *podWorker) probe(ctx context.Context, c Container, stop func()) {
	report := func(kind string, p *probe) {
		w.event(ctx, c.Name, "Warning", "Unhealthy", fmt.Sprintf(
			"%s probe failed: dial tcp 10.244.0.2:%d: connect: connection refused", kind, p.TCPSocket.Port.IntValue()))
	}
	if c.failsProbe(c.ReadinessProbe) {
		report("Readiness", c.ReadinessProbe)
	}
	if !c.failsProbe(c.LivenessProbe) {
		return
	}
	for range c.LivenessProbe.FailureThreshold {
		if !w.block(ctx, nil, time.After(time.Duration(c.LivenessProbe.PeriodSeconds)*time.Second)) {
			return
		}
		report("Liveness", c.LivenessProbe)
	}
	w.event(ctx, c.Name, "Normal", "Killing", "Container "+c.Name+" failed liveness probe, will be restarted")
	stop()
}
