package bus

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/syncsleuth/syncsleuth/pkg/event"
	"github.com/syncsleuth/syncsleuth/services/internal/ctxtime"
)

const (
	mib = 1 << 20
	day = 24 * time.Hour

	// defaultBucketBytes bounds a bucket that names no limit of its own.
	defaultBucketBytes = 128 * mib

	// formatKey, in the metadata of a stream or bucket, says how to read what it holds.
	formatKey = "syncsleuth.io/format"
	format    = "1"
)

var streams = map[string]jetstream.StreamConfig{
	event.ActivityStream: {
		Description: "What the watchers saw",
		MaxAge:      3 * day,
		// GrowStreams raises the limit, which counts bytes before compression.
		MaxBytes:    2048 * mib,
		Compression: jetstream.S2Compression,
	},
	event.FindingsStream: {
		Description: "Findings as they open, change and resolve",
		MaxAge:      30 * day,
		MaxBytes:    512 * mib,
	},
	event.DeploysStream: {
		Description: "Deploys as they start, change and finish",
		MaxAge:      90 * day,
		// GrowStreams raises the limit. It starts low enough for all limits together to fit in 6 GiB.
		MaxBytes:    128 * mib,
		Compression: jetstream.S2Compression,
	},
	event.RunsStream: {
		Description: "The state and result of each run",
		MaxAge:      7 * day,
		MaxBytes:    512 * mib,
	},
	event.LogsStream: {
		Description: "Logs and outputs of runs",
		MaxAge:      3 * day,
		MaxBytes:    1024 * mib,
	},
}

// StreamConfig returns the settings with which a stream is created.
func StreamConfig(name string) (jetstream.StreamConfig, bool) {
	cfg, ok := streams[name]
	cfg.Name = name
	cfg.Subjects = []string{event.Filter(name)}
	cfg.Duplicates = 2 * time.Minute
	cfg.Metadata = map[string]string{formatKey: format}
	return cfg, ok
}

// EnsureStreams creates each event stream that is missing. A watcher in a remote cluster must not have the right to
// create a stream, since it could give one a source that copies other clusters' events. So a service that runs beside
// NATS calls this, and need not know which streams the others write.
func (b *Bus) EnsureStreams(ctx context.Context) error {
	for _, name := range slices.Sorted(maps.Keys(streams)) {
		if err := b.EnsureStream(ctx, name); err != nil {
			return err
		}
	}
	return nil
}

// EnsureStream creates one of the event streams unless it exists. It never changes one, so limits that an operator
// edited stay.
func (b *Bus) EnsureStream(ctx context.Context, name string) error {
	return b.Retry(ctx, "open the stream "+name, func(ctx context.Context) error { return b.ensureStream(ctx, name) })
}

func (b *Bus) ensureStream(ctx context.Context, name string) error {
	cfg, ok := StreamConfig(name)
	if !ok {
		return Permanent(errors.New("syncsleuth has no such stream"))
	}
	cfg.Replicas = b.replicas
	stream, err := b.JS.Stream(ctx, name)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		b.awaitDeletion(ctx, name)
		stream, err = b.JS.CreateStream(ctx, cfg)
	}
	if err != nil {
		return err
	}
	b.opened.Store(name, true)
	return checkFormat(stream.CachedInfo().Config.Metadata)
}

// KeyValue opens a bucket, and creates it from cfg if it is missing. Replicas and, if zero, MaxBytes are filled in.
func (b *Bus) KeyValue(ctx context.Context, cfg jetstream.KeyValueConfig) (jetstream.KeyValue, error) {
	cfg.Replicas = b.replicas
	if cfg.MaxBytes == 0 {
		cfg.MaxBytes = defaultBucketBytes
	}
	var kv jetstream.KeyValue
	err := b.Retry(ctx, "open the bucket "+cfg.Bucket, func(ctx context.Context) (err error) {
		kv, err = b.JS.KeyValue(ctx, cfg.Bucket)
		if errors.Is(err, jetstream.ErrBucketNotFound) {
			b.awaitDeletion(ctx, cfg.Bucket)
			kv, err = b.JS.CreateKeyValue(ctx, cfg)
		}
		return err
	})
	b.opened.Store(cfg.Bucket, true)
	return kv, err
}

// ObjectStore opens an object store, and creates it from cfg if it is missing.
func (b *Bus) ObjectStore(ctx context.Context, cfg jetstream.ObjectStoreConfig) (jetstream.ObjectStore, error) {
	cfg.Replicas = b.replicas
	var store jetstream.ObjectStore
	err := b.Retry(ctx, "open the object store "+cfg.Bucket, func(ctx context.Context) (err error) {
		store, err = b.JS.ObjectStore(ctx, cfg.Bucket)
		if errors.Is(err, jetstream.ErrBucketNotFound) {
			b.awaitDeletion(ctx, cfg.Bucket)
			store, err = b.JS.CreateObjectStore(ctx, cfg)
		}
		return err
	})
	b.opened.Store(cfg.Bucket, true)
	return store, err
}

// awaitDeletion pauses before a stream or bucket that has been deleted is created again. NATS reports a stream as
// missing before it has removed its directory. One that is created in between loses its files, and never acknowledges
// a message.
func (b *Bus) awaitDeletion(ctx context.Context, name string) {
	if _, existed := b.opened.Load(name); existed {
		ctxtime.Sleep(ctx, 500*time.Millisecond)
	}
}

// checkFormat accepts a stream without a format, which an operator created ahead of us.
func checkFormat(metadata map[string]string) error {
	if found := metadata[formatKey]; found != "" && found != format {
		return Permanent(fmt.Errorf("it has format %s and this release reads format %s: upgrade syncsleuth", found, format))
	}
	return nil
}
