package namespace_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"strings"
	"testing"

	"github.com/fsmount/fsmount/namespace"
	"github.com/fsmount/fsmount/quota"
)

// A directory undoes its steps and counts its quota by itself, so it is compared with a database.
func TestDirectoriesAgreeWithADatabase(t *testing.T) {
	limits := quota.Limits{MaxBytes: 120, MaxFileBytes: 50, MaxFiles: 5}
	for _, b := range backends {
		if b.database {
			continue
		}
		t.Run(b.name, func(t *testing.T) {
			model := fixture{T: t, ctx: t.Context(), ns: atURL("sqlite:"+filepath.Join(t.TempDir(), "db"))(t, limits)}
			tested := fixture{T: t, ctx: t.Context(), ns: b.start(t)(t, limits)}
			random := rand.New(rand.NewPCG(1, 2))
			model.write("a", "")
			tested.write("a", "")
			for round := range 250 {
				name, step := randomStep(random)
				abandon := random.IntN(4) == 0
				if got, want := tested.outcome(step, abandon), model.outcome(step, abandon); got != want {
					t.Fatalf("round %d, %s:\n got %s\nwant %s", round, name, got, want)
				}
			}
		})
	}
}

func randomStep(random *rand.Rand) (string, func(*namespace.Writer) error) {
	path := func() string {
		return []string{"a", "b", "c", "a/a", "a/b", "b/a", "c/a", "a/a/a"}[random.IntN(8)]
	}
	one, other, data, kind := path(), path(), namespace.Bytes(noise(random.IntN(55))), random.IntN(10)
	return fmt.Sprintf("step %d on %s and %s with %d bytes", kind, one, other, len(data)), func(w *namespace.Writer) error {
		switch kind {
		case 0:
			return w.Append(one, data)
		case 1:
			return w.Mkdir(one)
		case 2:
			return w.Symlink(other, one)
		case 3:
			return w.Link(other, one)
		case 4, 5:
			return w.Move(one, other, true)
		case 6:
			return w.Remove(one, true)
		}
		return w.Put(one, data)
	}
}

// outcome describes a step's error, and all that the namespace holds afterwards.
func (f fixture) outcome(step func(*namespace.Writer) error, abandon bool) string {
	err := f.update(func(w *namespace.Writer) error {
		if err := step(w); err != nil || !abandon {
			return err
		}
		return errors.New("abandoned")
	})
	var text strings.Builder
	if named, ok := errors.AsType[*namespace.PathError](err); ok {
		err = named.Err
	}
	usage, _, usageErr := f.ns.Usage(f.ctx)
	fmt.Fprintln(&text, err, usage)
	infos, listErr := f.ns.List(f.ctx, "", namespace.AnyDepth)
	f.must(errors.Join(usageErr, listErr))
	for _, info := range infos {
		data, _ := f.ns.Read(f.ctx, info.Path) // a folder has none
		fmt.Fprintf(&text, "\t%s %s %s %x\n", info.Path, info.Kind(), info.Target, data)
	}
	return text.String()
}
