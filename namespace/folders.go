package namespace

import (
	"context"
	"errors"

	"github.com/fsmount/fsmount/internal/volume"
	"github.com/fsmount/fsmount/internal/volume/dir"
	"github.com/fsmount/fsmount/quota"
)

// folders is the backend of a dir: URL.
type folders struct{ base dir.Base }

func (f folders) Volume(name Name) volume.Volume { return f.base.Volume(name.stored) }
func (f folders) String() string                 { return "dir:" + f.base.Path }
func (f folders) Close() error                   { return nil }

func (f folders) info(ctx context.Context, name Name) (Info, error) {
	info, err := f.base.Info(ctx, name.stored)
	return Info{Name: name, Usage: info.Usage, Limits: info.Limits, Changed: info.Changed}, err
}

func (f folders) list(ctx context.Context, storedPrefix string) (infos []Info, err error) {
	names, err := f.base.Names(storedPrefix)
	for _, name := range names {
		switch info, err := f.info(ctx, StoredName(name)); {
		case err == nil:
			infos = append(infos, info)
		case !errors.Is(err, ErrNoNamespace): // or else it has just been dropped
			return nil, err
		}
	}
	return infos, err
}

func (f folders) setLimits(ctx context.Context, n *Namespace, limits quota.Limits) (Info, error) {
	if err := n.writable(); err != nil {
		return Info{}, err
	}
	if err := f.base.SetLimits(ctx, n.name.stored, limits); err != nil {
		return Info{}, err
	}
	return f.info(ctx, n.name)
}

// Folder returns the plain folder in which a dir: URL keeps a namespace, or "" for any other URL.
func Folder(url string, name Name) string {
	at, _ := locate(url) // Open says what is wrong with it
	if at.directory == "" {
		return ""
	}
	return dir.Base{Path: at.directory}.Folder(name.stored)
}
