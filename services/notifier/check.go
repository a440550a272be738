package notifier

import (
	"context"
	"io"

	"github.com/syncsleuth/syncsleuth/services/internal/config"
	"github.com/syncsleuth/syncsleuth/services/notifier/internal/receiver"
	"github.com/syncsleuth/syncsleuth/services/notifier/internal/send"
)

// Result is how one check or one sample went.
type Result struct {
	// Subject is a destination, "Slack token" or "Slack app token".
	Subject string
	// Detail says what was seen, if Err is nil.
	Detail string
	// Err says what is wrong and, where that is known, how to mend it. It holds no secret.
	Err error
}

// Check tries the Slack tokens and each destination that can be tried without sending anything. It returns an error if
// the settings cannot be used at all in this environment, and no results if there is no destination.
func Check(ctx context.Context, settings config.Notifier) ([]Result, error) {
	client := send.NewClient(send.DefaultTimeout, nil)
	defer client.Close()
	settings.Shadow = false
	receivers, err := receiver.New(settings, send.Env{Client: client, Terminal: io.Discard})
	if err != nil {
		return nil, err
	}
	var results []Result
	token := Result{Subject: "Slack token"}
	if receivers.Bot != nil {
		token.Detail, token.Err = receivers.Bot.Check(ctx)
		results = append(results, token)
	}
	if receivers.Bot != nil && receivers.Bot.HasAppToken() {
		appToken := Result{Subject: "Slack app token"}
		appToken.Detail, appToken.Err = receivers.Bot.CheckAppToken(ctx)
		results = append(results, appToken)
	}
	if receivers.OnlyTerminal {
		return results, nil
	}
	for _, name := range receivers.Configured() {
		d := receivers.Destination(name)
		if d.Kind == "slack" && token.Err != nil {
			// The channel would only repeat the token's error.
			continue
		}
		result := Result{Subject: name, Detail: "configured; `syncsleuth notify test` tries it"}
		for _, part := range []any{d.Sender, d.Channel} {
			if checker, ok := part.(send.Checker); ok {
				result.Detail, result.Err = checker.Check(ctx)
			}
		}
		results = append(results, result)
	}
	return results, nil
}
