package pgtest

import (
	"errors"
	"os/exec"
	"testing"
)

// A Server is a Cluster that belongs to one test, which fails if a step does.
// From a goroutine other than the test's, call the Cluster's methods instead.
type Server struct {
	*Cluster
	t testing.TB
}

// Start starts a private cluster and deletes it when the test ends. Each
// setting is "name=value".
func Start(t testing.TB, settings ...string) *Server {
	t.Helper()
	c, err := NewCluster(settings...)
	return adopt(t, c, err)
}

func adopt(t testing.TB, c *Cluster, err error) *Server {
	t.Helper()
	if errors.Is(err, exec.ErrNotFound) {
		unavailable(t, err)
	}
	check(t, err)
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("Postgres on %s logged:\n%s", c.Addr(), c.Log())
		}
		check(t, c.Close())
	})
	return &Server{Cluster: c, t: t}
}

// Stop returns once the server has exited.
func (s *Server) Stop(mode StopMode) {
	s.t.Helper()
	check(s.t, s.Cluster.Stop(mode))
}

// Start starts the server again on the same port, with any further settings.
func (s *Server) Start(settings ...string) {
	s.t.Helper()
	check(s.t, s.Cluster.Start(settings...))
}

// Standby starts a synchronous standby of the server.
func (s *Server) Standby() *Server {
	s.t.Helper()
	c, err := s.NewStandby()
	return adopt(s.t, c, err)
}

// Promote turns a standby into a primary.
func (s *Server) Promote() {
	s.t.Helper()
	check(s.t, s.Cluster.Promote())
}
