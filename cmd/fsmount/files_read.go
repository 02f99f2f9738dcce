package main

import (
	"cmp"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/fsmount/fsmount/internal/report"
	"github.com/fsmount/fsmount/namespace"
)

func catCommand(a *app) *cobra.Command {
	var lines string
	cmd := a.fileCommand(&cobra.Command{
		Use:     "cat NS PATH",
		Short:   "Print a file",
		Long:    "Write the bytes of the file at PATH to stdout, as they were when the command began.",
		Example: "  fsmount cat notes result.png > result.png\n  fsmount cat notes log.txt --lines 10:20",
	}, []string{"PATH"}, func(c fileCall) error {
		f, err := c.ns.Open(c.ctx, c.args[0])
		if err != nil {
			return err
		}
		defer f.Close()
		if c.cmd.Flag("lines").Changed {
			return a.catLines(f, lines)
		}
		_, err = io.Copy(a.stdout, f)
		return err
	})
	cmd.Flags().StringVar(&lines, "lines", "", "print only lines `START:END`; either may be left out")
	return cmd
}

func (a *app) catLines(f *namespace.File, span string) error {
	start, end, err := namespace.ParseLineRange(span)
	if err != nil {
		return err
	}
	return f.CopyLines(a.stdout, start, end)
}

func statCommand(a *app) *cobra.Command {
	var follow bool
	cmd := a.fileCommand(&cobra.Command{
		Use:     "stat NS PATH",
		Short:   "Describe a file, folder or link",
		Long:    "Show the kind, size, time, mode and version of PATH. It exits 6 if nothing is there.",
		Example: "  fsmount stat notes plan.md\n  fsmount stat notes plan.md --json | jq .version",
	}, []string{"PATH"}, func(c fileCall) error {
		stat := c.ns.Lstat
		if follow {
			stat = c.ns.Stat
		}
		info, err := stat(c.ctx, c.args[0])
		if err != nil {
			return err
		}
		rows := [][]string{
			{"path", cmp.Or(info.Path, "/")}, {"kind", info.Kind()}, {"size", formatCount(info.Size)},
			{"mtime", formatTime(info.ModTime)}, {"mode", fmt.Sprintf("%04o", info.Permissions())},
		}
		if info.Version != 0 {
			rows = append(rows, []string{"version", formatCount(info.Version)})
		}
		if info.Target != "" {
			rows = append(rows, []string{"target", info.Target})
		}
		return a.report(report.FileOf(info), rows...)
	})
	cmd.Flags().BoolVarP(&follow, "dereference", "L", false, "describe what a symbolic link leads to")
	return cmd
}

// kindMarks follow names in a listing, much as ls -F has them.
var kindMarks = map[string]string{"dir": "/", "symlink": "@", "other": "|"}

func lsCommand(a *app) *cobra.Command {
	var long, recursive bool
	cmd := a.fileCommand(&cobra.Command{
		Use:     "ls NS [PATH]",
		Short:   "List a folder",
		Long:    "List the folder at PATH, or the root, by name. A folder is marked with /, a symbolic link with @ and a special file with |.",
		Example: "  fsmount ls notes\n  fsmount ls notes archive -lR",
	}, []string{"[PATH]"}, func(c fileCall) error {
		depth := 1
		if recursive {
			depth = namespace.AnyDepth
		}
		infos, err := c.ns.ListPath(c.ctx, c.args[0], depth)
		if err != nil {
			return err
		}
		return a.reportFiles(infos, func(info namespace.FileInfo, r report.File) []string {
			name := r.Name
			if recursive {
				name = r.Path
			}
			if !long {
				return []string{name + kindMarks[r.Kind]}
			}
			if r.Target != "" {
				name += " -> " + r.Target
			}
			return []string{r.Kind, fmt.Sprintf("%04o", r.Mode), formatCount(r.Size), formatTime(info.ModTime), name}
		})
	})
	cmd.Flags().BoolVarP(&long, "long", "l", false, "show kinds, modes, sizes and times")
	cmd.Flags().BoolVarP(&recursive, "recursive", "R", false, "list everything below, by path")
	return cmd
}

func (a *app) reportFiles(infos []namespace.FileInfo, row func(namespace.FileInfo, report.File) []string) error {
	reports, rows := report.Files(infos), make([][]string, len(infos))
	for i, info := range infos {
		rows[i] = row(info, reports[i])
	}
	return a.report(reports, rows...)
}

func globCommand(a *app) *cobra.Command {
	return a.fileCommand(&cobra.Command{
		Use:   "glob NS PATTERN",
		Short: "List the files that match a pattern",
		Long: `List the files that match PATTERN, which is written as in .gitignore: one with no
slash matches at any depth, ** crosses folders, and a folder's name matches all in it.`,
		Example: "  fsmount glob notes '*.md'\n  fsmount glob notes 'src/**/*.{c,h}' --json",
	}, []string{"PATTERN"}, func(c fileCall) error {
		infos, err := c.ns.Glob(c.ctx, c.args[0])
		if err != nil {
			return err
		}
		return a.reportFiles(infos, func(info namespace.FileInfo, _ report.File) []string { return []string{info.Path} })
	})
}
