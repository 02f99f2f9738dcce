package main

import (
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/spf13/pflag"
)

// fstabEscapes undoes the escapes in a field of fstab.
var fstabEscapes = strings.NewReplacer(`\040`, " ", `\011`, "\t", `\012`, "\n", `\134`, `\`)

// refuseShared fails if this mount was given the option "shared". mount(8) takes
// that for propagation and withholds it, so the mount would be exclusive without a word.
func refuseShared(source, dir string) error {
	caller, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", os.Getppid()))
	if slices.Contains(givenOptions(strings.Split(string(caller), "\x00")[1:], source, dir), "shared") {
		return usagef(`mount(8) keeps the option "shared" for itself: give "share" for several writers, or "rshared" for propagation`)
	}
	return nil
}

// givenOptions returns the options that mount(8), run with args, has for one mount:
// those of its command line, and those in fstab.
func givenOptions(args []string, source, dir string) []string {
	flags := pflag.NewFlagSet("mount", pflag.ContinueOnError)
	flags.SetOutput(io.Discard)
	flags.ParseErrorsAllowlist.UnknownFlags = true
	lists := flags.StringArrayP("options", "o", nil, "")
	fstab := flags.StringP("fstab", "T", "/etc/fstab", "")
	flags.StringP("types", "t", "", "") // or the letters of -tfsmount would be read as flags
	_ = flags.Parse(args)

	table, _ := os.ReadFile(*fstab)
	for line := range strings.Lines(string(table)) {
		fields := strings.Fields(line)
		if len(fields) > 3 && fstabEscapes.Replace(fields[0]) == source && sameDirectory(fstabEscapes.Replace(fields[1]), dir) {
			*lists = append(*lists, fields[3])
		}
	}
	return splitOptions(strings.Join(*lists, ","))
}

func sameDirectory(a, b string) bool {
	first, _ := os.Stat(a)
	second, _ := os.Stat(b)
	return a == b || os.SameFile(first, second)
}
