// Package supervise runs a command in a workspace as a shell would run it, but
// without the settings that reach the database.
package supervise

import (
	"os"
	"slices"
	"strings"
)

// withheld are the variables that name the database or let someone into it,
// and the one that would let a command speak to systemd in this process's name.
var withheld = []string{
	"FSMOUNT_REQUIRE_DB", "NOTIFY_SOCKET",
	"PGHOST", "PGHOSTADDR", "PGPORT", "PGDATABASE", "PGUSER", "PGPASSWORD", "PGPASSFILE",
	"PGSERVICE", "PGSERVICEFILE", "PGSYSCONFDIR", "PGOPTIONS", "PGAPPNAME", "PGCONNECT_TIMEOUT",
	"PGTARGETSESSIONATTRS", "PGCHANNELBINDING", "PGREQUIREAUTH", "PGREQUIREPEER", "PGREQUIRESSL",
	"PGKRBSRVNAME", "PGLOADBALANCEHOSTS", "PGMINPROTOCOLVERSION", "PGMAXPROTOCOLVERSION",
}

// withheldFamilies begin the names of more, such as FSMOUNT_DB_FILE.
var withheldFamilies = []string{"FSMOUNT_DB", "FSMOUNT_SECRET", "PGSSL", "PGGSS"}

// Environment returns this process's environment for a command in a workspace.
// A variable of any name that holds databaseURL is left out.
func Environment(databaseURL, workspace, root string) []string {
	env := slices.DeleteFunc(os.Environ(), func(variable string) bool {
		name, value, _ := strings.Cut(variable, "=")
		inFamily := slices.ContainsFunc(withheldFamilies, func(start string) bool { return strings.HasPrefix(name, start) })
		return slices.Contains(withheld, name) || inFamily || strings.Contains(value, databaseURL)
	})
	// Of two settings of one name, os/exec keeps the last.
	return append(env, "FSMOUNT_WORKSPACE="+workspace, "FSMOUNT_ROOT="+root, "PWD="+root)
}
