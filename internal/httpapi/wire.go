package httpapi

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"os"
	"slices"
	"strconv"
	"time"
)

// body is a request's body, which must keep coming. Its first error stands: after
// telling of a cut-off once, net/http would report a clean end.
type body struct {
	source  io.Reader
	control *http.ResponseController
	stall   time.Duration
	err     error
}

func (b *body) Read(p []byte) (int, error) {
	if b.source == http.NoBody {
		b.err = io.EOF
	}
	if b.err != nil {
		return 0, b.err
	}
	_ = b.control.SetReadDeadline(time.Now().Add(b.stall)) // if the connection is closed, the read says so
	n, err := b.source.Read(p)
	switch {
	case err == nil || errors.Is(err, io.EOF):
		b.err = err
	case errors.Is(err, os.ErrDeadlineExceeded):
		b.err = refuse(timeout, "no more of the body came for %s, and nothing was changed", b.stall)
	default:
		b.err = refuse(badRequest, "the body was cut off, and nothing was changed")
	}
	return n, b.err
}

// linger discards a refused body for a moment. Many clients read the reply only
// once they have sent everything, and would otherwise see just a broken connection.
func (b *body) linger() {
	const moment = 2 * time.Second
	if b.control.Flush() == nil && b.control.SetReadDeadline(time.Now().Add(moment)) == nil {
		_, _ = io.Copy(io.Discard, b.source) // the connection closes either way
	}
}

// reply is a response, which the caller must keep taking.
type reply struct {
	http.ResponseWriter
	control *http.ResponseController
	stall   time.Duration
	// status is zero until the reply has begun.
	status int
	// lost says that a write has failed, as when the caller has gone.
	lost bool
}

func (r *reply) Unwrap() http.ResponseWriter { return r.ResponseWriter }

func (r *reply) allowTime() {
	_ = r.control.SetWriteDeadline(time.Now().Add(r.stall)) // if the connection is closed, the write says so
}

func (r *reply) WriteHeader(status int) {
	r.status = status
	r.allowTime()
	r.ResponseWriter.WriteHeader(status)
}

// Write gives each piece its own time, so that a slow caller is not taken for one that has stalled.
func (r *reply) Write(p []byte) (written int, err error) {
	const piece = 64 << 10
	if r.status == 0 {
		r.status = http.StatusOK
	}
	for part := range slices.Chunk(p, piece) {
		r.allowTime()
		n, err := r.ResponseWriter.Write(part)
		if written += n; err != nil {
			r.lost = true
			return written, err
		}
	}
	return written, nil
}

func (r *reply) json(status int, value any) error {
	var text bytes.Buffer
	if err := json.NewEncoder(&text).Encode(value); err != nil {
		return err
	}
	r.Header().Set("Content-Type", "application/json")
	r.Header().Set("Content-Length", strconv.Itoa(text.Len()))
	r.WriteHeader(status)
	_, err := r.Write(text.Bytes())
	return err
}

// streamed ends a reply whose writer returned err, and may have had nothing to write.
func (r *reply) streamed(err error) (any, error) {
	if err == nil && r.status == 0 {
		r.WriteHeader(http.StatusOK)
	}
	return nil, err
}
