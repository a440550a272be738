package console

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/syncsleuth/syncsleuth/services/console/internal/auth"
	"github.com/syncsleuth/syncsleuth/services/internal/config"
)

// send has a handler answer a viewer's request, and returns the status.
func send(handler http.Handler, viewer, accept string, body io.Reader) int {
	r, w := httptest.NewRequest(http.MethodPost, "/", body), httptest.NewRecorder()
	r.Header.Set("Accept", accept)
	handler.ServeHTTP(w, r.WithContext(auth.WithViewer(r.Context(), auth.Viewer{Name: viewer})))
	return w.Code
}

func TestOnePersonsRateLeavesTheOthersAlone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := newLimiter(config.Fixed(nil))
		handler := l.wrap(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
		admitted := func(viewer string) (n int) {
			for send(handler, viewer, "", nil) == http.StatusOK {
				n++
			}
			return n
		}
		assert.Equal(t, 250, admitted("ana"))
		assert.Equal(t, 250, admitted("bo"))
		time.Sleep(time.Second)
		assert.Equal(t, 50, admitted("ana"))
		time.Sleep(time.Minute)
		assert.Equal(t, 250, admitted("ana"))
		assert.Len(t, l.callers, 1, "those who have left are forgotten")
	})
}

func TestStreamsAreBoundedInNumberAndRequestsInTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const stream = "text/event-stream"
		handler := newLimiter(config.Fixed(nil)).wrap(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
			<-r.Context().Done()
		}))
		for range maxStreamsEach {
			go send(handler, "ana", stream, nil)
		}
		synctest.Wait()
		assert.Equal(t, http.StatusTooManyRequests, send(handler, "ana", stream, nil))
		for i := range maxStreams - maxStreamsEach {
			go send(handler, fmt.Sprint(i), stream, nil)
		}
		synctest.Wait()
		assert.Equal(t, http.StatusTooManyRequests, send(handler, "bo", stream, nil))

		start := time.Now()
		assert.Equal(t, http.StatusOK, send(handler, "ana", "text/html", nil))
		assert.Equal(t, requestTimeout, time.Since(start))
		time.Sleep(streamTimeout)
		assert.Equal(t, http.StatusOK, send(handler, "ana", stream, nil))
	})
}

func TestABodyIsBoundedWhetherOrNotItStatesItsLength(t *testing.T) {
	handler := newLimiter(config.Fixed(nil)).wrap(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, err := io.ReadAll(r.Body); err != nil {
			w.WriteHeader(http.StatusBadRequest)
		}
	}))
	full := strings.Repeat("x", maxBodyBytes)
	assert.Equal(t, http.StatusOK, send(handler, "ana", "", strings.NewReader(full)))
	assert.Equal(t, http.StatusRequestEntityTooLarge, send(handler, "ana", "", strings.NewReader(full+"x")))
	assert.Equal(t, http.StatusBadRequest, send(handler, "ana", "", io.MultiReader(strings.NewReader(full+"x"))))
}

func TestTakingSomeonesNameAtTheProviderDoesNotUseUpTheirLimits(t *testing.T) {
	caller := func(subject string) string {
		viewer := auth.Viewer{Name: "kim@example.com", Subject: subject}
		return callerName(httptest.NewRequestWithContext(auth.WithViewer(t.Context(), viewer), http.MethodGet, "/", nil))
	}
	assert.NotEqual(t, caller("kim"), caller("someone else"))
}
