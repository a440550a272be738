package pages

import (
	"fmt"
	"io"
	"net/http"
	"strconv"
	"time"

	"github.com/syncsleuth/syncsleuth/services/internal/ctxtime"
	"github.com/syncsleuth/syncsleuth/services/internal/query"
)

const (
	// A page is fetched again at most this often, however much changes.
	minRefresh = time.Second
	// maxRefresh keeps a page's ages current, and shows the script that the stream is alive.
	maxRefresh  = 20 * time.Second
	pollRefresh = 2 * time.Second
	// streamLife is how long a stream lasts before the browser has to show its login again.
	streamLife = 10 * time.Minute
)

func liveAddress(p page) string {
	poll := ""
	if p.Poll {
		poll = "true"
	}
	return address(livePath, "changes", strconv.Itoa(int(p.Changes|query.StatusChanged)), "poll", poll)
}

// live sends a server-sent event whenever a page should be fetched again. The events carry no data of a cluster.
func (v *view) live() error {
	wanted, err := strconv.ParseUint(v.param("changes"), 10, 8)
	if err != nil {
		return fmt.Errorf("%w: the address must say which changes are wanted", query.ErrInvalid)
	}
	period := maxRefresh
	if v.filtered("poll") {
		period = pollRefresh
	}
	v.w.Header().Set("Content-Type", "text/event-stream")
	v.w.Header().Set("Cache-Control", "no-store")
	v.w.Header().Set("X-Accel-Buffering", "no")
	send := func(event string) bool {
		_, err := io.WriteString(v.w, event)
		return err == nil && http.NewResponseController(v.w).Flush() == nil
	}
	changes, renew := v.reader.Changes(v.ctx), time.After(streamLife)
	// The first event covers what changed between the page and the stream.
	for send("data: changed\n\n") {
		due := time.After(period)
		_ = ctxtime.Sleep(v.ctx, minRefresh) // The end of the context also closes changes.
		for waiting := true; waiting; {
			select {
			case change, open := <-changes:
				if !open {
					return nil
				}
				waiting = change&query.Change(wanted) == 0
			case <-due:
				waiting = false
			case <-renew:
				send("event: renew\ndata: renew\n\n")
				return nil
			}
		}
	}
	return nil
}
