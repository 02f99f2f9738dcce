//go:build linux

package main

import (
	"bytes"
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
)

// writers each append random bytes to a file of their own, and fsync. That is one save.
type writers struct {
	size int
	// every is the pause between the starts of one writer's saves. Each saves once, and then until span has passed.
	every, span time.Duration
}

func contentOf(writer int) *rand.ChaCha8 {
	return rand.NewChaCha8([32]byte{byte(writer), byte(writer >> 8), byte(writer >> 16)})
}

func atOnce(n int, job func(i int) error) error {
	var jobs errgroup.Group
	for i := range n {
		jobs.Go(func() error { return job(i) })
	}
	return jobs.Wait()
}

// write also returns how often each writer saved. The sample is never nil.
func (w writers) write(ctx context.Context, dirs []string) (s sample, saves []int, err error) {
	files, took := make([]*os.File, len(dirs)), make([][]float64, len(dirs))
	defer func() {
		for _, f := range files {
			_ = f.Close() // it has been synced, or was never opened
		}
	}()
	start := time.Now()
	err = atOnce(len(dirs), func(i int) (err error) {
		files[i], err = os.Create(filepath.Join(dirs[i], "log"))
		return err
	})
	if s = (sample{opening: milliseconds(time.Since(start))}); err != nil {
		return s, nil, err
	}
	start = time.Now()
	err = atOnce(len(dirs), func(i int) error {
		content, record := contentOf(i), make([]byte, w.size)
		// A save is timed from when it was due, so that falling behind shows.
		due := start.Add(w.every * time.Duration(i) / time.Duration(len(dirs)))
		for first := true; ctx.Err() == nil && (first || due.Sub(start) < w.span && time.Since(start) < w.span); first = false {
			_, _ = content.Read(record) // never fails
			if time.Sleep(time.Until(due)); w.every == 0 {
				due = time.Now()
			}
			if _, err := files[i].Write(record); err != nil {
				return err
			}
			if err := files[i].Sync(); err != nil {
				return err
			}
			took[i], due = append(took[i], milliseconds(time.Since(due))), due.Add(w.every)
		}
		return ctx.Err()
	})
	if err != nil {
		return s, nil, err
	}
	span, all := time.Since(start), slices.Concat(took...)
	s[elapsed], s[saveRate], s[medianSave] = milliseconds(span), float64(len(all))/span.Seconds(), median(all)
	s[slowSave] = all[len(all)*99/100] // median has sorted them
	for _, times := range took {
		saves = append(saves, len(times))
	}
	return s, saves, nil
}

func (w writers) check(dirs []string, saves []int) error {
	for i, dir := range dirs {
		got, err := os.ReadFile(filepath.Join(dir, "log"))
		if err != nil {
			return err
		}
		want := make([]byte, saves[i]*w.size)
		if _, _ = contentOf(i).Read(want); !bytes.Equal(got, want) {
			return fmt.Errorf("wrong contents in %s after a remount: %d bytes for %d", dir, len(got), len(want))
		}
	}
	return nil
}
