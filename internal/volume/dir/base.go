package dir

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/fsmount/fsmount/internal/volume"
	"github.com/fsmount/fsmount/quota"
)

// A base's own files are in a folder that no namespace can have, as "=" is encoded in names.
const (
	ownFolder    = ".fsmount=state"
	limitsFolder = ownFolder + "/limits"
	asideFolder  = ownFolder + "/aside"
)

// Base is a directory with a folder for each namespace, as Agno lays it out.
// Its methods take stored names, and return volume.ErrNoNamespace for a missing one.
type Base struct {
	// Path is absolute. It is made by the first write.
	Path string
	// Defaults are the limits of a namespace that has none stored.
	Defaults quota.Limits
}

func folderName(stored string) string { return strings.ReplaceAll(stored, "/", "%2f") }

func storedName(folder string) string { return strings.ReplaceAll(folder, "%2f", "/") }

// Folder returns where a namespace's files are.
func (b Base) Folder(name string) string { return filepath.Join(b.Path, folderName(name)) }

// Owner returns the base and the namespace whose folder is at an absolute path, if one has been written there.
func Owner(folder string) (b Base, name string, found bool) {
	b = Base{Path: filepath.Dir(folder), Defaults: quota.Default}
	_, err := os.Stat(filepath.Join(b.Path, limitsFolder, filepath.Base(folder)))
	return b, storedName(filepath.Base(folder)), err == nil
}

// Volume returns a namespace's files.
func (b Base) Volume(name string) *Volume {
	return &Volume{defaults: b.Defaults, enter: func(ctx context.Context, writing bool) (site, *os.Root, error) {
		f, err := b.enter(ctx, name, writing, writing)
		if err != nil {
			return nil, nil, err
		}
		return f, f.root, nil
	}}
}

// with lends out a namespace's folder.
func (b Base) with(ctx context.Context, name string, writing, create bool, use func(*folder) error) error {
	f, err := b.enter(ctx, name, writing, create)
	if err != nil {
		return err
	}
	defer f.root.Close()
	return f.leave(use(f))
}

// Info describes a namespace.
type Info struct {
	Usage   quota.Usage
	Limits  quota.Limits
	Changed time.Time
}

// Info counts what a namespace holds.
func (b Base) Info(ctx context.Context, name string) (info Info, err error) {
	err = b.with(ctx, name, false, false, func(f *folder) (err error) {
		info, err = f.info()
		return err
	})
	return info, err
}

// SetLimits stores the limits that are not zero, creating the namespace if it is new.
func (b Base) SetLimits(ctx context.Context, name string, limits quota.Limits) error {
	return b.with(ctx, name, true, true, func(f *folder) error {
		f.limits = f.limits.With(limits)
		if err := f.limits.Validate(); err != nil {
			return err
		}
		f.limitsStored = false
		return f.save(nil)
	})
}

// Drop deletes a namespace.
func (b Base) Drop(ctx context.Context, name string) error {
	return b.with(ctx, name, true, false, func(f *folder) error {
		// Moved first, it is never seen half deleted.
		doomed, err := f.aside()
		if err == nil {
			err = place{f.base, f.name}.moveTo(doomed)
		}
		if err != nil {
			return err
		}
		return errors.Join(f.limitsFile().removeAll(), doomed.removeAll(), place{f.base, ""}.open(os.O_RDONLY, f.sync))
	})
}

// Names returns the namespaces whose names start with prefix, in byte order.
func (b Base) Names(prefix string) (names []string, err error) {
	entries, err := os.ReadDir(b.Path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, entry := range entries {
		name := storedName(entry.Name())
		if entry.IsDir() && name != ownFolder && strings.HasPrefix(name, prefix) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names, err
}

// enter takes the one lock of the whole base, which also orders the making and
// dropping of folders, and which a reader can take without writing anything.
func (b Base) enter(ctx context.Context, name string, writing, create bool) (_ *folder, err error) {
	f := &folder{ctx: ctx, name: folderName(name), limits: b.Defaults}
	if name == "" || len(f.name) > volume.MaxName {
		return nil, fmt.Errorf("%w: in a directory, a namespace's name must take 1 to %d bytes once encoded", volume.ErrBadPath, volume.MaxName)
	}
	if create {
		if err := os.MkdirAll(b.Path, 0o700); err != nil {
			return nil, err
		}
	}
	if f.base, err = os.OpenRoot(b.Path); err == nil {
		if f.lock, err = lock(ctx, f.base, writing, false); err == nil {
			err = f.open(writing, create)
		}
		if err != nil {
			err = f.leave(err)
		}
	}
	if !create && errors.Is(err, fs.ErrNotExist) {
		err = volume.ErrNoNamespace
	}
	return f, err
}
