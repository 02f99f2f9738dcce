package namespace

import (
	"context"
	"errors"

	"github.com/fsmount/fsmount/quota"
)

// Address returns where a database's URL leads, without opening it and without
// any password: postgres://HOST:PORT/DATABASE, or sqlite: or dir: and an absolute path.
func Address(url string) (string, error) {
	at, err := locate(url)
	return at.address, err
}

// Limits returns the namespace's limits or, if it does not exist, those that it would be made with.
func (n *Namespace) Limits(ctx context.Context) (quota.Limits, error) {
	_, limits, err := n.Usage(ctx)
	if errors.Is(err, ErrNoNamespace) {
		return n.db.defaults, nil
	}
	return limits, err
}

// CheckAgnoPath says why Agno could not reach a file at this path, or returns nil.
func CheckAgnoPath(path string) error {
	clean, err := cleanName(path)
	if err == nil && clean != path {
		return errors.New("it must be in Unicode's form NFC, with single slashes")
	}
	return err
}
