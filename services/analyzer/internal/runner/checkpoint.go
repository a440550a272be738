package runner

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/syncsleuth/syncsleuth/pkg/event"
	"github.com/syncsleuth/syncsleuth/services/analyzer/internal/ruleengine"
	"github.com/syncsleuth/syncsleuth/services/analyzer/internal/rules"
	"github.com/syncsleuth/syncsleuth/services/internal/bus"
	"github.com/syncsleuth/syncsleuth/services/internal/ctxtime"
	"github.com/syncsleuth/syncsleuth/services/internal/lease"
)

// transferTimeout limits the upload or download of one checkpoint.
const transferTimeout = 30 * time.Second

var (
	errDamaged = errors.New("the checkpoint is damaged")
	errStopped = errors.New("NATS stopped sending the checkpoint")
)

// position is a place in the activity stream.
type position struct {
	// Sequence is that of the last message read.
	Sequence uint64
	// Stored is when NATS stored that message. It is zero if none has been read.
	Stored time.Time
}

// checkpoint is the rule engine's serialized state at a position, before it is uploaded.
type checkpoint struct {
	position
	state []byte
	// flushed is closed once the output up to the position is stored.
	flushed <-chan struct{}
}

// loadCheckpoint returns errDamaged for a checkpoint that is missing or cannot be decoded.
func (p *partition) loadCheckpoint(ctx context.Context, from *lease.Checkpoint) (*ruleengine.Engine, error) {
	state, err := p.download(ctx, from.Object)
	if err != nil {
		return nil, err
	}
	engine, err := ruleengine.Load(bytes.NewReader(state), rules.All())
	switch {
	case errors.Is(err, ruleengine.ErrNewerFormat):
		return nil, fmt.Errorf("partition %q: %w: %w", p.name, err, lease.ErrUnreadable)
	case err != nil:
		return nil, fmt.Errorf("%w: %w", errDamaged, err)
	}
	checkpointBytes.WithLabelValues(p.name).Set(float64(len(state)))
	return engine, nil
}

// download asks several times for an object that is missing or damaged, because a NATS replica that lags may not have
// it yet, and another may have it whole. NATS never sends a damaged chunk, so damage also shows as downloads that all
// stop at the same byte.
func (p *partition) download(ctx context.Context, object string) (state []byte, err error) {
	stoppedAt := -1
	for range 5 {
		state, err = p.downloadOnce(ctx, object)
		switch {
		case errors.Is(err, errStopped) && (stoppedAt < 0 || stoppedAt == len(state)):
			stoppedAt = len(state)
		case !errors.Is(err, jetstream.ErrObjectNotFound) && !errors.Is(err, jetstream.ErrDigestMismatch):
			recreateLostStores(ctx, p.Bus, err)
			return state, err
		}
		if !ctxtime.Sleep(ctx, p.intervals.Round) {
			return nil, ctx.Err()
		}
	}
	return nil, fmt.Errorf("%w: %w", errDamaged, err)
}

// downloadOnce returns errStopped, with the bytes that came, if NATS answered and then did not send the rest.
func (p *partition) downloadOnce(ctx context.Context, object string) ([]byte, error) {
	info, err := p.stores.checkpoints.GetInfo(ctx, object)
	if err != nil {
		return nil, err
	}
	const timePerChunk = time.Second / 8
	timeout := min(bus.RequestTimeout+time.Duration(info.Chunks)*timePerChunk, transferTimeout)
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	result, err := p.stores.checkpoints.Get(ctx, object)
	if err != nil {
		return nil, err
	}
	defer result.Close()
	state, err := io.ReadAll(result)
	if err != nil && ctx.Err() != nil {
		err = errStopped
	}
	return state, err
}

// finishCheckpoint ends the writing of a checkpoint. Only the goroutine that runs the rules may call it.
func (p *partition) finishCheckpoint(ctx context.Context, writing *ruleengine.Checkpoint) (checkpoint, error) {
	state, err := writing.Finish()
	if err != nil {
		return checkpoint{}, fmt.Errorf("save the state: %w", err)
	}
	flushed := make(chan struct{})
	c := checkpoint{position: p.position, state: state, flushed: flushed}
	return c, p.outbox.add(ctx, outboxItem{flushed: flushed})
}

// checkpointNow takes a checkpoint and waits for its upload.
func (p *partition) checkpointNow(ctx context.Context) error {
	c, err := p.finishCheckpoint(ctx, p.engine.BeginCheckpoint())
	if err != nil {
		return err
	}
	return p.tryUpload(ctx, c)
}

func (p *partition) uploadCheckpoints(ctx context.Context) error {
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case c := <-p.uploads:
			if err := p.tryUpload(ctx, c); err != nil {
				return err
			}
		}
	}
}

// tryUpload only logs a failure while the lease holds, since an old checkpoint merely makes the next start slower.
func (p *partition) tryUpload(ctx context.Context, c checkpoint) error {
	err := p.upload(ctx, c)
	if err == nil || ctx.Err() != nil || errors.Is(err, lease.ErrLost) {
		return err
	}
	slog.Error("cannot store a checkpoint", "partition", p.name, "error", err)
	recreateLostStores(ctx, p.Bus, err)
	return nil
}

// upload stores the checkpoint under a new name and then points the lease's record at it, so that a crash at any
// moment leaves a whole checkpoint.
func (p *partition) upload(ctx context.Context, c checkpoint) error {
	select {
	case <-c.flushed:
	case <-ctx.Done():
		return ctx.Err()
	}
	ctx, cancel := context.WithTimeout(ctx, transferTimeout)
	defer cancel()
	// The list is made before the record changes, so that it cannot hold what the next owner uploads.
	earlier, err := p.stores.checkpoints.List(ctx)
	if err != nil && !errors.Is(err, jetstream.ErrNoObjectsFound) {
		return err
	}
	prefix := event.Token(p.name) + "/"
	name := fmt.Sprintf("%s%d-%s", prefix, c.Sequence, rand.Text()[:8])
	next := lease.Checkpoint{Sequence: c.Sequence, Stored: c.Stored, Object: name}
	uploaded, err := p.stores.checkpoints.PutBytes(ctx, next.Object, c.state)
	if err != nil {
		return err
	}
	if err := p.lease.SetCheckpoint(ctx, next); err != nil {
		return err
	}
	checkpointBytes.WithLabelValues(p.name).Set(float64(len(c.state)))
	checkpointTime.WithLabelValues(p.name).SetToCurrentTime()
	if err := p.deleteOldCheckpoints(ctx, prefix, uploaded, earlier); err != nil {
		slog.Debug("cannot remove old checkpoints", "partition", p.name, "error", err)
	}
	return nil
}

// deleteOldCheckpoints removes those of the earlier objects that have the prefix, and the chunks of any upload that
// was cut off. It purges their subjects, since ObjectStore.Delete would leave a delete marker for each for ever.
func (p *partition) deleteOldCheckpoints(
	ctx context.Context, prefix string, current *jetstream.ObjectInfo, earlier []*jetstream.ObjectInfo,
) error {
	const (
		chunks   = "$O." + CheckpointsBucket + ".C."
		metadata = "$O." + CheckpointsBucket + ".M."
	)
	stream, err := p.Bus.JS.Stream(ctx, "OBJ_"+CheckpointsBucket)
	if err != nil {
		return err
	}
	info, err := stream.Info(ctx, jetstream.WithSubjectFilter(chunks+"*"))
	if err != nil {
		return err
	}
	var unwanted []string
	for _, object := range earlier {
		delete(info.State.Subjects, chunks+object.NUID)
		if strings.HasPrefix(object.Name, prefix) {
			encodedName := base64.URLEncoding.EncodeToString([]byte(object.Name))
			unwanted = append(unwanted, chunks+object.NUID, metadata+encodedName)
		}
	}
	for subject := range info.State.Subjects {
		// These chunks belong to no listed object. Recent ones are of an upload that is under way or has just ended.
		last, err := stream.GetLastMsgForSubject(ctx, subject)
		abandoned := err == nil && info.State.LastTime.Sub(last.Time) > p.intervals.AbandonedUpload
		if abandoned && subject != chunks+current.NUID {
			unwanted = append(unwanted, subject)
		}
	}
	for _, subject := range unwanted {
		if err := stream.Purge(ctx, jetstream.WithPurgeSubject(subject)); err != nil {
			return err
		}
	}
	return nil
}
