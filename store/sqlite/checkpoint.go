package sqlite

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/ncruces/go-sqlite3"
)

const (
	// checkpointPages is how much may be written to the log before it is copied.
	checkpointPages = 512
	// maxLogPages is the length at which writers must wait for the copying.
	maxLogPages = 16384
	// A burst is transactions of bulkPages or more, with no lull between them.
	bulkPages = 128
	lull      = 100 * time.Millisecond
	// readerPatience is how long writers are held up for a reader to leave the log.
	readerPatience = 20 * time.Millisecond
)

// checkpointer copies the log into the database in the background, which SQLite
// would do in the course of some unlucky commit.
type checkpointer struct {
	pool *pool
	due  chan struct{}
	stop func()
	// logPages and copiedPages are as this process last saw them.
	logPages, copiedPages atomic.Int64
	bulk                  atomic.Bool
}

func startCheckpointer(p *pool) *checkpointer {
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan struct{})
	k := &checkpointer{pool: p, due: make(chan struct{}, 1), stop: func() { cancel(); <-done }}
	go func() {
		defer close(done)
		for {
			select {
			case <-k.due:
				k.awaitLull(ctx)
				// A failure leaves everything in the log, and the next write brings another try.
				_ = k.catchUp(ctx)
			case <-ctx.Done():
				// Beside a reader that keeps the file open, brief writers would otherwise never get to it.
				if k.backlog() >= checkpointPages {
					_ = k.run(context.Background(), p.checkpointer, sqlite3.CHECKPOINT_PASSIVE)
				}
				return
			}
		}
	}()
	return k
}

// wrote notes the log's length after a commit, or zero if nothing was written.
func (k *checkpointer) wrote(logPages int) {
	if logPages == 0 {
		return
	}
	previous := k.logPages.Swap(int64(logPages))
	if int64(logPages) < previous {
		previous = 0 // the log has started over
		k.copiedPages.Store(0)
	}
	if int64(logPages)-previous >= bulkPages {
		k.bulk.Store(true)
	}
	if k.backlog() >= checkpointPages {
		select {
		case k.due <- struct{}{}:
		default:
		}
	}
}

func (k *checkpointer) backlog() int64 { return k.logPages.Load() - k.copiedPages.Load() }

// awaitLull lets a burst of bulk writing have the disk to itself, while the log has room.
func (k *checkpointer) awaitLull(ctx context.Context) {
	for k.bulk.Swap(false) && k.logPages.Load() < maxLogPages {
		select {
		case <-time.After(lull):
		case <-ctx.Done():
			return
		}
	}
}

// catchUp copies the log beside any writer. The log starts over only once all
// of it is copied, so writers then wait for what they added in the meantime,
// unless that is much and there is room for more.
func (k *checkpointer) catchUp(ctx context.Context) error {
	if k.backlog() < checkpointPages {
		return nil
	}
	if err := k.run(ctx, k.pool.checkpointer, sqlite3.CHECKPOINT_PASSIVE); err != nil {
		return err
	}
	switch {
	case k.logPages.Load() >= maxLogPages:
		return k.run(ctx, k.pool.writer, sqlite3.CHECKPOINT_RESTART)
	case k.backlog() < checkpointPages:
		return k.run(ctx, k.pool.writer, sqlite3.CHECKPOINT_PASSIVE)
	}
	return nil
}

// erase empties the log, which holds copies of deleted content. If a reader is
// using it, they stay until they are overwritten or the file is closed.
func (k *checkpointer) erase(ctx context.Context) error {
	err := k.run(ctx, k.pool.checkpointer, sqlite3.CHECKPOINT_PASSIVE)
	if err != nil {
		return err
	}
	return k.run(ctx, k.pool.writer, sqlite3.CHECKPOINT_TRUNCATE)
}

func (k *checkpointer) run(ctx context.Context, queue slots, mode sqlite3.CheckpointMode) error {
	return k.pool.use(ctx, queue, func(c *conn) error {
		c.patience = readerPatience
		defer func() { c.patience = lockPatience }()
		_, copied, err := c.db.WALCheckpoint("main", mode)
		if errors.Is(err, sqlite3.BUSY) {
			return nil
		}
		if err == nil {
			k.copiedPages.Store(int64(copied))
		}
		return err
	})
}
