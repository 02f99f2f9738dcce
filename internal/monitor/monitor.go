// Package monitor serves probes and Prometheus metrics over HTTP. Routes and
// Listen suit any server; MountCollector is the metrics of a mount.
//
// Nothing here asks who is calling, so checks and collectors must give away no
// names, paths or database settings.
package monitor

import (
	"errors"
	"fmt"
	"net"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"go.uber.org/zap"
	"golang.org/x/net/netutil"
)

const (
	// timeout bounds each step of a request, and the life of an idle connection.
	timeout = 10 * time.Second
	// Together these bound the descriptors and memory that callers can take.
	maxConnections = 256
	maxHeaderBytes = 16 << 10
)

// Checks answer the probes. Each returns why not, or nil, and must not hang.
type Checks struct {
	// Live fails only where a restart would help.
	Live func() error
	// Ready fails while work cannot be done.
	Ready func() error
}

// Routes adds /healthz, /readyz and /metrics to mux. The process's own figures are always among the metrics.
func Routes(mux *http.ServeMux, checks Checks, collectors ...prometheus.Collector) {
	registry := prometheus.NewRegistry()
	// Package collectors has the same under a newer name, but would link in expvar and database/sql.
	registry.MustRegister(prometheus.NewProcessCollector(prometheus.ProcessCollectorOpts{})) //nolint:staticcheck // see above
	registry.MustRegister(collectors...)
	mux.Handle("GET /healthz", probe(checks.Live))
	mux.Handle("GET /readyz", probe(checks.Ready))
	// A compressor would take more memory than the few kilobytes are worth.
	mux.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{DisableCompression: true}))
}

func probe(check func() error) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		if err := check(); err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		_, _ = fmt.Fprintln(w, "ok") // the caller may have gone
	}
}

// Listen serves Routes, and nothing else, on address until stop is called.
func Listen(address string, log *zap.Logger, checks Checks, collectors ...prometheus.Collector) (stop func(), err error) {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, err
	}
	mux := http.NewServeMux()
	Routes(mux, checks, collectors...)
	server := &http.Server{Handler: mux, ReadTimeout: timeout, WriteTimeout: timeout, MaxHeaderBytes: maxHeaderBytes, ErrorLog: zap.NewStdLog(log)}
	go func() {
		if err := server.Serve(netutil.LimitListener(listener, maxConnections)); !errors.Is(err, http.ErrServerClosed) {
			log.Error("cannot serve probes and metrics", zap.Error(err))
		}
	}()
	log.Info("listening", zap.Stringer("address", listener.Addr()))
	return func() { _ = server.Close() }, nil
}
