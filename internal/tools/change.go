package tools

import (
	"errors"
	"fmt"
	"io/fs"

	"github.com/fsmount/fsmount/namespace"
)

func (c *call) writeFile() (string, error) {
	var options []namespace.WriteOption
	if !c.flag("overwrite") {
		options = append(options, namespace.NoClobber())
	}
	info, err := c.ns.WriteText(c.ctx, c.paths["path"], c.text("content"), options...)
	return fmt.Sprintf("Wrote %d bytes to %s", info.Size, c.text("path")), err
}

// editText is an atomic change to the file of the path argument, unless that is binary.
func (c *call) editText(edit func(w *namespace.Writer, path string) error) error {
	path := c.paths["path"]
	return c.ns.Update(c.ctx, namespace.Hint{Path: path, Content: true}, func(w *namespace.Writer) error {
		f, err := c.openText(&w.Reader)
		if err == nil {
			err = f.Close()
		}
		if err != nil && !errors.Is(err, namespace.ErrNotFound) {
			return err
		}
		return edit(w, path)
	})
}

// errNothingNew undoes an append, so that it does not even create the namespace.
var errNothingNew = errors.New("nothing to add")

func (c *call) appendFile() (string, error) {
	var added namespace.Appended
	unique := c.flag("unique")
	err := c.editText(func(w *namespace.Writer, path string) (err error) {
		if added, err = w.AppendRecords(path, c.text("content"), unique); err == nil && added.Records == 0 {
			return errNothingNew
		}
		return err
	})
	switch {
	case err != nil && !errors.Is(err, errNothingNew):
		return "", err
	case unique && added.Records == 0:
		return fmt.Sprintf("Nothing new to append to %s (still %d bytes): every line is already there", c.text("path"), added.Size), nil
	case unique:
		added.Bytes = added.Growth
	}
	return fmt.Sprintf("Appended %d bytes to %s (now %d bytes)", added.Bytes, c.text("path"), added.Size), nil
}

func (c *call) replaceLines() (string, error) {
	var info namespace.FileInfo
	start, end, verb := c.number("start_line"), c.number("end_line"), "Replaced"
	if c.text("content") == "" {
		verb = "Removed"
	}
	err := c.editText(func(w *namespace.Writer, path string) (err error) {
		if err = w.ReplaceLines(path, start, end, c.text("content")); err == nil {
			info, err = w.Stat(path)
		}
		return err
	})
	return fmt.Sprintf("%s lines %d-%d in %s (now %d bytes)", verb, start, end, c.text("path"), info.Size), err
}

func (c *call) moveFile() (string, error) {
	_, err := c.ns.Move(c.ctx, c.paths["src"], c.paths["dst"], c.flag("overwrite"))
	return fmt.Sprintf("Moved %s to %s", c.text("src"), c.text("dst")), err
}

// deleteFile takes an empty folder too: it outlives its files, and counts against a limit.
func (c *call) deleteFile() (string, error) {
	path := c.paths["path"]
	err := c.ns.Update(c.ctx, namespace.Hint{Path: path}, func(w *namespace.Writer) error {
		info, err := w.Lstat(path)
		if err == nil && info.Mode.Type() == fs.ModeDir {
			err = w.Walk(path, 1, func(namespace.FileInfo) error {
				return refuse("%q is a folder that is not empty: delete its files one by one", c.text("path"))
			})
		}
		if err != nil {
			return err
		}
		return w.Remove(path, true)
	})
	return "Deleted " + c.text("path"), err
}
