package session

import "context"

// gate lets in as many callers at once as it has capacity. A nil one lets in all.
type gate chan struct{}

func (g gate) enter(ctx context.Context) error {
	if g == nil {
		return nil
	}
	select {
	case g <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (g gate) leave() {
	if g != nil {
		<-g
	}
}

func (g gate) with(ctx context.Context, job func() error) error {
	if err := g.enter(ctx); err != nil {
		return err
	}
	defer g.leave()
	return job()
}
