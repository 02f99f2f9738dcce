//go:build manpages

package main

import (
	"log"
	"os"

	"github.com/spf13/cobra"
	"github.com/spf13/cobra/doc"
)

// With this build tag the program only writes its man pages, into the folder that
// its argument names. So the shipped binary carries no Markdown converter.
func init() {
	if len(os.Args) != 2 {
		log.Fatal("usage: go run -tags manpages ./cmd/fsmount FOLDER")
	}
	root := newRoot(&app{})
	root.DisableAutoGenTag = true
	root.Long += "\n\n```\n" + exitCodes + "```"
	cobra.CheckErr(doc.GenManTree(root, &doc.GenManHeader{Section: "1", Source: "fsmount", Manual: "fsmount manual"}, os.Args[1]))
	os.Exit(0)
}
