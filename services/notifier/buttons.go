package notifier

import (
	"context"
	"io"
	"sync"

	"github.com/syncsleuth/syncsleuth/services/internal/config"
	"github.com/syncsleuth/syncsleuth/services/notifier/internal/click"
	"github.com/syncsleuth/syncsleuth/services/notifier/internal/receiver"
	"github.com/syncsleuth/syncsleuth/services/notifier/internal/send"
	"github.com/syncsleuth/syncsleuth/services/notifier/internal/senders/slack"
)

// listenForClicks stores the clicks on Slack's buttons until ctx ends. Every replica does, so that they are taken while
// the leader changes too.
func (n *notifier) listenForClicks(ctx context.Context) {
	client := send.NewClient(n.requestTimeout, nil)
	defer client.Close()
	store := func(ctx context.Context, c click.Click) error { return click.Store(ctx, n.bucket, c) }

	var listener sync.WaitGroup
	defer listener.Wait()
	var current slack.Socket
	stop := func() {}
	for ctx.Err() == nil {
		changed := n.Config.Changed()
		if socket, usable := socketOf(n.Config.Current().Notifier); usable && socket != current {
			stop()
			listener.Wait()
			current, stop = socket, start(ctx, &listener, func(ctx context.Context) { socket.Listen(ctx, client, store) })
		}
		select {
		case <-ctx.Done():
		case <-changed:
		}
	}
}

// socketOf returns the zero Socket if there are no buttons. A notifier in shadow mode must not connect, or it would
// take clicks from the one that sends.
func socketOf(settings config.Notifier) (socket slack.Socket, usable bool) {
	receivers, err := receiver.New(settings, send.Env{Terminal: io.Discard})
	if err == nil && receivers.Bot != nil && !receivers.Shadow {
		socket = receivers.Bot.Socket()
	}
	return socket, err == nil
}

func start(ctx context.Context, group *sync.WaitGroup, run func(context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	group.Go(func() {
		defer cancel()
		run(ctx)
	})
	return cancel
}
