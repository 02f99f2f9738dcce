//go:build linux

package main

// teamWorkloads do the same work through three mounts at once, and through one of them.
// Each writer has a log of its own, since appends from two JuiceFS mounts overwrite each other.
var teamWorkloads = []workload{
	teamwork("3-mounts-create", "create", "../1/mnt", "../2/mnt"),
	teamwork("1-mount-create", "create", ".", "."),
	teamwork("3-mounts-append", "append", "../1/mnt", "../2/mnt"),
	teamwork("1-mount-append", "append", ".", "."),
}

func teamwork(name, job, second, third string) workload {
	return workload{
		name: name, conditions: conditions{team: true},
		run: `n=0 pids=; for dir in . ` + second + ` ` + third + `; do (cd "$dir"; py team_` + job + ` $n; sync .) & pids+=" $!"; n=$((n+1)); done; ` +
			`for pid in $pids; do wait "$pid"; done`,
		check: `for n in 0 1 2; do py check_team_` + job + ` $n; done`,
	}
}
