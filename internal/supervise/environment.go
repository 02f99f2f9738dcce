// Package supervise runs a command in a workspace as a shell would run it, but
// without the settings that reach the database.
package supervise

import (
	"os"
	"slices"
	"strings"
)

// withheld are the variables that name the database or let someone into it.
var withheld = []string{
	"FSMOUNT_DB", "FSMOUNT_SECRET",
	"PGHOST", "PGHOSTADDR", "PGPORT", "PGDATABASE", "PGUSER", "PGPASSWORD", "PGPASSFILE",
	"PGSERVICE", "PGSERVICEFILE", "PGSYSCONFDIR", "PGOPTIONS", "PGAPPNAME", "PGCONNECT_TIMEOUT",
	"PGTARGETSESSIONATTRS", "PGCHANNELBINDING", "PGREQUIREAUTH",
}

// Environment returns this process's environment for a command in a workspace.
// A variable of any name that holds databaseURL is left out.
func Environment(databaseURL, workspace, root string) []string {
	env := slices.DeleteFunc(os.Environ(), func(variable string) bool {
		name, value, _ := strings.Cut(variable, "=")
		return slices.Contains(withheld, name) || strings.HasPrefix(name, "PGSSL") || strings.Contains(value, databaseURL)
	})
	// Of two settings of one name, os/exec keeps the last.
	return append(env, "FSMOUNT_WORKSPACE="+workspace, "FSMOUNT_ROOT="+root, "PWD="+root)
}
