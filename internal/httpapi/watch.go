package httpapi

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"iter"
	"strconv"
	"time"

	"github.com/fsmount/fsmount/namespace"
)

func (c *call) watch() (any, error) {
	if err := c.watches.take(c.ns.Name()); err != nil {
		return nil, err
	}
	defer c.watches.release(c.ns.Name())
	since, err := c.firstCursor()
	if err != nil {
		return nil, err
	}
	ctx, cancel := c.whileWelcome()
	defer cancel()
	changes, err := c.ns.Watch(ctx, since)
	if err != nil {
		return nil, cmp.Or(context.Cause(ctx), err)
	}
	// A caller that has stopped reading must not outstay its token, or hold up a shutdown.
	const lastWords = time.Second
	defer c.cutOffAfter(ctx, lastWords)()

	c.reply.Header().Set("Content-Type", "text/event-stream")
	c.reply.Header().Set("X-Accel-Buffering", "no") // or nginx would hold the events back
	if err := c.sendEvent(fmt.Sprintf("id: %d\nevent: ready", since), map[string]int64{"cursor": since}); err != nil {
		return nil, err
	}
	err = c.relay(changes, cancel)
	if c.reply.lost || c.ctx.Err() != nil {
		return nil, nil
	}
	p, _ := c.explain(cmp.Or(context.Cause(ctx), err))
	return nil, c.sendEvent("event: failure", p)
}

// firstCursor gives even a watch from now a cursor, so that one that is cut off before any change loses none.
func (c *call) firstCursor() (int64, error) {
	if last := c.request.Header.Get("Last-Event-ID"); last != "" {
		cursor, err := strconv.ParseInt(last, 10, 64)
		if err != nil || cursor < 0 {
			return 0, refuse(badRequest, "Last-Event-ID must be the id of an event")
		}
		return cursor, nil
	}
	if c.args.Has("since") {
		return c.args.number("since", 0), nil
	}
	now, err := c.ns.Resolve(c.ctx, "")
	return now.Seq, err
}

// cutOffAfter fails the write that is waiting a little after ctx has ended, until stop is called.
func (c *call) cutOffAfter(ctx context.Context, grace time.Duration) (stop func()) {
	stopped, done := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(done)
		select {
		case <-ctx.Done():
		case <-stopped:
			return
		}
		select {
		case <-time.After(grace):
			_ = c.reply.control.SetWriteDeadline(time.Now()) // the connection may be closed already
		case <-stopped:
		}
	}()
	return func() { close(stopped); <-done }
}

// relay sends changes, and comments between them, until the watch or the reply fails.
func (c *call) relay(changes iter.Seq2[namespace.Change, error], endWatch func()) error {
	next := make(chan namespace.Change)
	var ended error
	go func() {
		defer close(next)
		for change, err := range changes {
			if ended = err; err == nil {
				next <- change
			}
		}
	}()
	keepAlive := time.NewTicker(c.Limits.KeepAlive)
	defer keepAlive.Stop()
	for {
		var err error
		select {
		case change, more := <-next:
			if !more {
				return ended
			}
			err = c.sendEvent(fmt.Sprintf("id: %d\nevent: change", change.Cursor), change)
		case <-keepAlive.C:
			err = c.sendNow(": keep-alive\n\n")
		}
		if err != nil {
			endWatch()
			for range next { // until the watch has let go of the database
			}
			return err
		}
	}
}

// sendEvent writes its data as JSON, in which no file's name can begin a line of its own.
func (c *call) sendEvent(fields string, data any) error {
	text, err := json.Marshal(data)
	if err != nil {
		return err
	}
	return c.sendNow(fields + "\ndata: " + string(text) + "\n\n")
}

func (c *call) sendNow(text string) error {
	_, err := c.reply.Write([]byte(text))
	if err == nil {
		err = c.reply.control.Flush()
		c.reply.lost = err != nil
	}
	return err
}
