package namespace_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/fsmount/fsmount/namespace"
	"github.com/fsmount/fsmount/quota"
)

// openNotes opens one user's namespace in a temporary SQLite database.
func openNotes(ctx context.Context) (notes *namespace.Namespace, done func()) {
	dir, err := os.MkdirTemp("", "example")
	orExit(err)
	db, err := namespace.Open(ctx, "sqlite:"+filepath.Join(dir, "fsmount.db"), namespace.Options{Defaults: quota.Agno})
	orExit(err)
	name, err := namespace.ParseName("assistant/{user_id}", namespace.Values{UserID: "mira"})
	orExit(err)
	return db.Namespace(name), func() { orExit(errors.Join(db.Close(), os.RemoveAll(dir))) }
}

func orExit(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func Example() {
	ctx := context.Background()
	notes, done := openNotes(ctx)
	defer done()

	_, err := notes.WriteText(ctx, "projects/launch.md", "# Launch\nThe date is 3 May.\n")
	orExit(err)
	_, err = notes.ReplaceLines(ctx, "projects/launch.md", 2, 2, "The date is 10 May.")
	orExit(err)
	matches, err := notes.Search(ctx, "DATE", "", 10)
	orExit(err)
	fmt.Printf("%s:%d: %q\n", matches[0].Path, matches[0].Line, matches[0].Snippet)

	_, err = notes.Write(ctx, "large", make([]byte, 2_000_000))
	if refusal, ok := errors.AsType[*quota.Error](err); ok {
		fmt.Println(refusal.Limit, "is", refusal.Max)
	}
	// Output:
	// projects/launch.md:2: "# Launch\nThe date is 10 May.\n"
	// max-file-bytes is 1000000
}

func ExampleIfVersion() {
	ctx := context.Background()
	notes, done := openNotes(ctx)
	defer done()

	draft, err := notes.WriteText(ctx, "plan.md", "draft")
	orExit(err)
	for _, text := range []string{"mine", "yours"} {
		_, err := notes.WriteText(ctx, "plan.md", text, namespace.IfVersion(draft.Version))
		fmt.Println(text, "conflicts:", errors.Is(err, namespace.ErrVersionConflict))
	}
	// Output:
	// mine conflicts: false
	// yours conflicts: true
}

func ExampleNamespace_Update() {
	ctx := context.Background()
	notes, done := openNotes(ctx)
	defer done()

	_, err := notes.WriteText(ctx, "inbox/task.md", "Book the room.\n")
	orExit(err)
	orExit(notes.Update(ctx, namespace.Hint{Path: "inbox/task.md"}, func(w *namespace.Writer) error {
		if err := w.Move("inbox/task.md", "done/task.md", false); err != nil {
			return err
		}
		return w.Append("done/log.txt", namespace.Bytes("task.md\n"))
	}))
	files, err := notes.Glob(ctx, "*")
	orExit(err)
	for _, file := range files {
		fmt.Println(file.Path)
	}
	// Output:
	// done/log.txt
	// done/task.md
}

func ExampleNamespace_Watch() {
	ctx := context.Background()
	notes, done := openNotes(ctx)
	defer done()

	orExit(notes.Mkdir(ctx, "results"))
	changes, err := notes.Watch(ctx, namespace.FromNow)
	orExit(err)
	_, err = notes.WriteJSON(ctx, "results/total.json", 42)
	orExit(err)
	for change, err := range changes {
		orExit(err)
		if fmt.Println(change.Op, change.Path); change.Path == "results/total.json" {
			break
		}
	}
	// Output: added results/total.json
}
