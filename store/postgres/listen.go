package postgres

import (
	"context"
	"errors"
	"strconv"
	"sync"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
)

// listener turns notifications into hints, on one connection that it opens at first need.
type listener struct {
	config *pgconn.Config

	mu     sync.Mutex // guards hints and cancel
	hints  map[*func()]string
	cancel context.CancelFunc
	done   sync.WaitGroup
}

var errPooled = errors.New("connected through a pooler")

func (l *listener) add(namespace int64, hint func()) (stop func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.hints == nil {
		l.hints = map[*func()]string{}
		var ctx context.Context
		ctx, l.cancel = context.WithCancel(context.Background())
		l.done.Go(func() { l.run(ctx) })
	}
	l.hints[&hint] = strconv.FormatInt(namespace, 10)
	return func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		delete(l.hints, &hint)
	}
}

func (l *listener) close() {
	l.mu.Lock()
	if l.cancel != nil {
		l.cancel()
	}
	l.mu.Unlock()
	l.done.Wait()
}

func (l *listener) run(ctx context.Context) {
	for !errors.Is(l.listen(ctx), errPooled) {
		select {
		case <-ctx.Done():
			return
		case <-time.After(2 * time.Second):
		}
	}
}

func (l *listener) listen(ctx context.Context) error {
	config := l.config.Copy()
	config.OnNotification = func(_ *pgconn.PgConn, n *pgconn.Notification) { l.hint(n.Payload) }
	conn, err := pgconn.ConnectConfig(ctx, config)
	if err != nil {
		return err
	}
	defer func() {
		_ = conn.Close(ctx)
		_ = conn.Conn().Close() // or pgx may wait for a silent server
	}()
	// LISTEN through a pooler would stay on a server connection that other clients go on to use.
	var habits habits
	if err := habits.probe(ctx, conn); err != nil {
		return err
	}
	if !habits.direct {
		return errPooled
	}
	err = conn.Exec(ctx, "LISTEN fsmount").Close()
	l.hint("") // for what was asked while nobody listened
	for err == nil {
		err = conn.WaitForNotification(ctx)
	}
	return err
}

// hint calls the hints of one namespace, or of all.
func (l *listener) hint(namespace string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for hint, wanted := range l.hints {
		if namespace == "" || namespace == wanted {
			(*hint)()
		}
	}
}
