package stored

// AsOne has the quota admit the net effect of steps.
func (w *writer) AsOne(steps func() error) error { return w.visit.AsOne(steps) }
