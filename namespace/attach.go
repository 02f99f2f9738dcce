package namespace

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/fsmount/fsmount/internal/volume"
	"github.com/fsmount/fsmount/internal/volume/dir"
)

// ErrNoWorkspace means that FSMOUNT_ROOT is not set, or names no workspace.
var ErrNoWorkspace = errors.New("no workspace is attached")

// Attached is the workspace that this process runs in, reached through its
// directory with no access to the database. It has a Namespace's methods for
// files and usage; the others fail with ErrUnsupported. Once the mount has lost
// its namespace or gone, every call fails with ErrLost. It needs no closing.
type Attached struct {
	*Namespace
	attachment
}

// attachment is the backend of an Attached.
type attachment struct {
	root  string
	files *dir.Volume
}

// attachedBackend keeps the methods of a backend out of Attached's.
type attachedBackend attachment

func (a attachedBackend) Volume(Name) volume.Volume { return a.files }
func (a attachedBackend) String() string            { return "the workspace at " + a.root }
func (a attachedBackend) Close() error              { return nil }

// Attach returns the workspace that FSMOUNT_ROOT names, as `fsmount run` sets it.
// It fails with ErrNoWorkspace or, if there was one, with ErrLost.
func Attach() (*Attached, error) {
	root := os.Getenv("FSMOUNT_ROOT")
	if root == "" {
		return nil, fmt.Errorf("%w: FSMOUNT_ROOT is not set: start the program with `fsmount run`, or set it to a mount's directory", ErrNoWorkspace)
	}
	root, err := filepath.Abs(root)
	if err != nil {
		return nil, err
	}
	name, files, err := workspaceAt(root)
	if err != nil {
		return nil, err
	}
	a := attachment{root, files}
	return &Attached{(&DB{backend: attachedBackend(a)}).Namespace(name), a}, nil
}

func workspaceAt(root string) (name Name, files *dir.Volume, err error) {
	if base, stored, found := dir.Owner(root); found {
		return StoredName(stored), base.Volume(stored), nil
	}
	workspace, err := dir.MountedOn(root)
	name, _ = ParseName(workspace, Values{}) // a mount's own spelling parses, and none is the zero Name
	switch expected, unset := ParseName(os.Getenv("FSMOUNT_WORKSPACE"), Values{}); {
	case err != nil:
		return name, nil, err
	case unset == nil && name != expected:
		return name, nil, dir.Gone(root, expected.String())
	case workspace == "":
		return name, nil, fmt.Errorf("%w: FSMOUNT_ROOT is %s, where none is mounted", ErrNoWorkspace, root)
	}
	return name, dir.Mounted(root, workspace), nil
}

// Available reports whether Attach would succeed.
func Available() bool {
	_, err := Attach()
	return err == nil
}

// Available reports whether the workspace is still there.
func (a *Attached) Available(ctx context.Context) bool {
	return a.View(ctx, Hint{}, func(*Reader) error { return nil }) == nil
}

// Workspace returns the workspace's name.
func (a *Attached) Workspace() string { return a.name.String() }

// Root returns the workspace's directory.
func (a *Attached) Root() string { return a.root }

// Flush returns once everything that any program has written to the mount is in
// the database. The methods that write do that by themselves.
func (a *Attached) Flush(ctx context.Context) error { return a.explain(a.files.Flush(ctx)) }
