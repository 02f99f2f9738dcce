package namespace

import (
	"context"
	"errors"
	"io/fs"
	"time"

	"github.com/fsmount/fsmount/internal/journal"
	"github.com/fsmount/fsmount/store"
)

// Journal is a record of changes that a mount acknowledged and may not have saved.
type Journal struct {
	ID        string
	Namespace Name
	Database  string
	Modified  time.Time
	Bytes     int64
}

// Journals lists the journals in a state folder that hold changes and whose mounts have ended.
func Journals(stateDir string) (found []Journal, err error) {
	ids, err := journal.IDs(stateDir, store.ID{})
	if err != nil {
		return nil, err
	}
	for _, id := range ids {
		j, err := journal.Open(stateDir, id)
		if errors.Is(err, journal.ErrInUse) || errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return nil, err
		}
		if size, modified := j.Size(); size > 0 {
			found = append(found, Journal{id, StoredName(j.Name), j.Database, modified, size})
		}
		if err := j.Close(); err != nil {
			return nil, err
		}
	}
	return found, nil
}

func openJournal(stateDir, id string) (*journal.Journal, error) {
	j, err := journal.Open(stateDir, id)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, errorOf(ErrNotFound, "journal %q not found in %s; `fsmount recover` lists them", id, stateDir)
	}
	return j, err
}

// Recover rebuilds, as a new namespace, the state that a journal leads to, and
// deletes the journal. If the database no longer has the state that it builds on,
// the result is partial, with only what the journal itself holds, and the journal is kept.
func (db *DB) Recover(ctx context.Context, stateDir, id string, as Name) (partial bool, err error) {
	if err := db.needDatabase("recovery"); err != nil {
		return false, err
	}
	j, err := openJournal(stateDir, id)
	if err != nil {
		return false, err
	}
	partial, err = db.sessions.Recover(ctx, j, as.stored)
	return partial, errors.Join(db.Namespace(as).explain(err), j.Close())
}

// Discard deletes a journal, and with it the changes that only it holds.
func (db *DB) Discard(ctx context.Context, stateDir, id string) error {
	if err := db.needDatabase("recovery"); err != nil {
		return err
	}
	j, err := openJournal(stateDir, id)
	if err != nil {
		return err
	}
	return errors.Join(db.sessions.Discard(ctx, j), j.Close())
}

// DiscardDropped deletes the journals of namespaces that were dropped from this database.
func (db *DB) DiscardDropped(ctx context.Context, stateDir string) error {
	if db.sessions == nil {
		return nil
	}
	return db.sessions.DiscardDropped(ctx, stateDir)
}
