package notify

import (
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/syncsleuth/syncsleuth/services/internal/deliverylog"
	"github.com/syncsleuth/syncsleuth/services/internal/silence"
	"github.com/syncsleuth/syncsleuth/services/notifier/internal/send"
)

func TestAFindingKeepsOneMessage(t *testing.T) {
	simulate(t, asEditor, func(h *harness) {
		h.emit("a")
		h.at("10s")
		h.emit("a")
		h.at("20s")
		h.restart()
		h.emit("a", critical)
		h.at("30s")
		h.emit("a", cause("other"))
		h.at("40s")
		h.emit("a", fixed)
		h.pipeline.Offer(h.stream[1], true)
		h.at("1h")
		h.expect(
			"0s post a@1",
			"10s edit m1 a@2",
			"20s edit m1 a@3", "20s post reply a@3 under m1",
			"30s edit m1 a@4", "30s post reply a@4 under m1",
			"40s edit m1 a@5")
		assert.True(t, h.pipeline.Status().Idle)
	})
}

func TestACauseTakesOverItsSymptom(t *testing.T) {
	for name, tt := range map[string]struct {
		scenario func(*harness)
		want     []string
	}{
		"the symptom has a message": {func(h *harness) {
			h.emit("risk")
			h.at("5s")
			h.emit("kill", replacing("risk"), critical)
			h.emit("risk", replacedBy("kill"))
		}, []string{"0s post risk@1", "5s edit m1 kill@1", "5s post reply kill@1 under m1"}},
		"the cause has a message too": {func(h *harness) {
			h.emit("kill")
			h.emit("risk")
			h.at("5s")
			h.emit("kill", replacing("risk"))
			h.emit("risk", replacedBy("kill"))
		}, []string{"0s post kill@1", "1s post risk@1", "5s edit m1 kill@2", "5s edit m2 risk@2"}},
		"nobody has heard of the symptom": {func(h *harness) {
			h.emit("other")
			h.emit("risk")
			h.emit("kill", replacing("risk"))
			h.emit("risk", replacedBy("kill"))
		}, []string{"0s post other@1", "1s post kill@1"}},
		"the cause goes elsewhere": {func(h *harness) {
			h.emit("risk")
			h.emit("risk", replacedBy("kill"))
		}, []string{"0s post risk@1", "0s edit m1 risk@2"}},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, asEditor, func(h *harness) {
				tt.scenario(h)
				h.at("1h")
				h.restart()
				h.at("2h")
				h.expect(tt.want...)
			})
		})
	}
}

func TestAFlappingFindingReusesItsMessage(t *testing.T) {
	simulate(t, asEditor, func(h *harness) {
		h.emit("a")
		h.emit("a", fixed)
		h.at("5m")
		h.emit("b", like("a"))
		h.emit("b", fixed)
		h.at("10m")
		h.restart()
		h.emit("c", like("a"))
		h.emit("c", fixed)
		h.at("2h")
		h.emit("d", like("a"))
		h.expect(
			"0s post a@1", "0s edit m1 a@2",
			"5m0s edit m1 b@1", "5m0s post reply b@1 under m1", "5m0s edit m1 b@2",
			"10m0s edit m1 c@1", "10m0s edit m1 c@2",
			"2h0m0s post d@1")
		assert.Equal(t, 2, h.posted[0].Recurrences)
	})
}

func TestAHandfulGetsMessagesAndAStormADigest(t *testing.T) {
	simulate(t, asEditor, func(h *harness) {
		h.burst("few", 3)
		h.at("1h")
		h.stop()
		for i := range 100 {
			h.offer(fmt.Sprint("many", i))
		}
		h.offer("worst", critical)
		h.start()
		h.at("1h0m20s")
		h.emit("late")
		h.emit("urgent", critical)
		h.at("2h")
		h.emit("calm")
		h.expect(
			"0s post few0@1", "1s post few1@1", "2s post few2@1",
			"1h0m0s post worst@1", "1h0m1s post digest 80/100", "1h0m2s post digest 20/0 under m5",
			"1h0m20s edit m6 digest 21/0 under m5", "1h0m20s edit m5 digest 80/101", "1h0m20s post urgent@1",
			"2h0m0s post calm@1")
		h.assertShownOnce()
	})
}

func TestAThousandCriticalFindingsInASecond(t *testing.T) {
	for name, as := range map[string]func(*harness) send.Destination{"bot": asEditor, "incoming webhook": asChannel} {
		t.Run(name, func(t *testing.T) {
			simulate(t, as, func(h *harness) {
				for i := range 1000 {
					h.offer(fmt.Sprint("f", i), critical)
					time.Sleep(time.Millisecond)
				}
				h.at("1h")
				assert.LessOrEqual(t, len(h.posted), 20)
				h.assertShownOnce()
			})
		})
	}
}

func TestEditsCoalesce(t *testing.T) {
	simulate(t, asEditor, func(h *harness) {
		for range 600 {
			h.emit("a")
			time.Sleep(100 * time.Millisecond)
		}
		h.at("1h")
		assert.LessOrEqual(t, len(h.log), 50)
		h.assertShownOnce()
	})
}

func TestStandingFindingsGoOutAsOneDigest(t *testing.T) {
	simulate(t, asEditor, func(h *harness) {
		h.emit("a", standing, critical)
		h.at("1s")
		h.emit("b", standing)
		h.emit("new")
		h.at("1m")
		h.emit("c", standing)
		h.at("1h")
		h.emit("alone", standing)
		h.at("2h")
		h.expect("1s post new@1", "3s post standing 2", "1m2s edit m2 standing 3", "1h0m2s post alone@1")
	})
}

func TestAChannelThatCannotEditHearsOnlyWhatMatters(t *testing.T) {
	simulate(t, asChannel, func(h *harness) {
		h.emit("a")
		h.at("1m")
		h.emit("a")
		h.at("2m")
		h.emit("a", critical)
		h.emit("a", fixed)
		h.at("3m")
		h.emit("b", like("a"))
		h.at("1h")
		h.expect("0s post a@1", "2m0s post reply a@3", "2m10s post reply a@4", "3m0s post reply b@1")
	})
}

func TestFailedPosts(t *testing.T) {
	for name, tt := range map[string]struct {
		fail func(string) error
		want []string
	}{
		"rate limited": {times(1, send.Throttled(30*time.Second)), []string{"0s post a@1 failed", "30s post a@1"}},
		"lost on the way": {
			times(2, assert.AnError),
			[]string{"0s post a@1 failed", "2s find a@1 failed", "6s find a@1", "6s post a@1"},
		},
		"timed out, but accepted": {times(1, errAfterAccepting), []string{"0s post a@1 failed", "2s find a@1"}},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, asEditor, func(h *harness) {
				h.failWith(tt.fail)
				h.emit("a")
				h.at("1h")
				h.expect(tt.want...)
				h.assertShownOnce()
			})
		})
	}
}

func TestADeletedMessageIsPostedAnew(t *testing.T) {
	simulate(t, asEditor, func(h *harness) {
		h.emit("a")
		h.at("1m")
		h.failWith(times(1, send.ErrGone))
		h.emit("a")
		h.emit("a")
		h.expect("0s post a@1", "1m0s edit m1 a@2 failed", "1m0s post a@2", "1m0s edit m2 a@3")
	})
}

func TestAParkedBacklogIsResentAsOneDigest(t *testing.T) {
	simulate(t, asEditor, func(h *harness) {
		h.failWith(func(string) error { return send.Refused(assert.AnError) })
		for i := range 30 {
			h.emit(fmt.Sprint("f", i))
			time.Sleep(time.Minute)
		}
		h.at("1h")
		h.restart()
		h.at("2h")
		require.Len(t, h.log, 30, "one attempt each")
		assert.Equal(t, Status{Parked: 30, Idle: true}, h.pipeline.Status())

		h.stop()
		h.log, h.fail = nil, nil
		h.pipeline.Queue.Resend(deliverylog.Resend{})
		h.at("2h")
		h.start()
		h.at("3h")
		h.expect("2h0m0s post digest 30/30")
	})
}

func TestASilenceHoldsBackOnlyWhatIsNew(t *testing.T) {
	simulate(t, asEditor, func(h *harness) {
		h.emit("told")
		s, err := silence.New([]string{"rule=rule"}, time.Hour, "testing", "")
		require.NoError(t, err)
		h.pipeline.Queue.SetSilences(silence.Set{s})
		synctest.Wait()
		h.emit("told", critical)
		h.emit("held")
		h.emit("brief")
		h.at("1m")
		h.emit("brief", fixed)
		h.emit("told", fixed)
		h.at("61m")
		h.pipeline.Queue.GC()
		h.at("2h")
		h.expect("0s post told@1", "0s edit m1 told@1", "0s edit m1 told@2", "1m0s edit m1 told@3", "1h1m0s post held@1")
	})
}

// The scenario is told once for each request or write in it, with the process dying just before that one.
func TestACrashAtAnyStepLeavesOneMessageForEachFinding(t *testing.T) {
	for stepsLeft, crashed := 1, true; crashed && !t.Failed(); stepsLeft++ {
		crashed = false
		simulate(t, asEditor, func(h *harness) {
			h.stepsLeft = stepsLeft
			at := func(offset string) {
				h.at(offset)
				if h.dead {
					crashed = true
					h.restart()
				}
			}
			h.emit("risk")
			h.emit("flap")
			at("1m")
			h.emit("kill", replacing("risk"), critical)
			h.emit("risk", replacedBy("kill"))
			h.emit("flap", fixed)
			at("2m")
			h.emit("again", like("flap"))
			at("3m")
			for i := range 8 {
				h.emit(fmt.Sprint("storm", i))
			}
			at("3m20s")
			h.emit("late")
			at("4m")
			h.emit("storm7", critical)
			at("5m")
			at("1h")
			h.assertShownOnce()
			replies := map[string]int{}
			for _, m := range h.posted {
				for _, c := range m.Changes {
					replies[c.Finding.GetId()]++
					assert.Equal(t, 1, replies[c.Finding.GetId()], "replies of %s, dying at step %d", c.Finding.GetId(), stepsLeft)
				}
			}
		})
		require.True(t, crashed || stepsLeft > 40, "the scenario has more steps than %d", stepsLeft)
	}
}

func TestStateIsBounded(t *testing.T) {
	simulate(t, asEditor, func(h *harness) {
		h.emit("open")
		var records []int
		for hour := range 24 * 8 {
			id := fmt.Sprint("f", hour)
			h.emit(id)
			h.emit(id, critical)
			h.emit(id, fixed)
			h.pipeline.Queue.GC()
			h.at(fmt.Sprint(hour+1, "h"))
			records = append(records, len(h.records))
		}
		assert.Equal(t, records[24*4], records[len(records)-1])
		h.emit("open", fixed)
		assert.Equal(t, "open@2", state(h.posted[0].Finding))
	})
}

func TestAnOldFindingIsForgottenOnlyIfTheAnalyzerHasLostIt(t *testing.T) {
	simulate(t, asEditor, func(h *harness) {
		h.emit("open")
		h.emit("lost")
		h.at("2200h")
		h.pipeline.Queue.GC()
		h.pipeline.Queue.ForgetAbandoned(func(id string) bool { return id == "open" })
		assert.Len(t, h.deliveries(), 1)
		h.at("2201h")
		h.emit("open", fixed)
		h.expect("0s post open@1", "1s post lost@1", "2201h0m0s edit m1 open@2")
	})
}

func TestAReplyThatGotThroughLeavesNoError(t *testing.T) {
	simulate(t, asEditor, func(h *harness) {
		h.emit("a")
		h.at("1m")
		once := times(1, send.Throttled(time.Minute))
		h.failWith(func(verb string) error {
			if verb == "post" {
				return once(verb)
			}
			return nil
		})
		h.emit("a", critical)
		assert.Contains(t, h.deliveries()["p.a"].Error, "rate limited")
		h.at("1h")
		assert.Empty(t, h.deliveries()["p.a"].Error)
	})
}
