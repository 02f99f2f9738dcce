// Command withpg runs a command with FSMOUNT_TEST_POSTGRES naming a server: the
// one already named there, or one that lasts as long as the command. It exits
// with the command's status.
package main

import (
	"context"
	"errors"
	"flag"
	"log"
	"os"
	"os/exec"
	"os/signal"
	"syscall"

	"github.com/fsmount/fsmount/internal/pgtest"
)

func main() {
	log.SetFlags(0)
	withDatabase := flag.Bool("db", false, "also make a throw-away database, and name it in FSMOUNT_DB")
	flag.Parse()
	if flag.NArg() == 0 {
		log.Fatal("usage: withpg [-db] COMMAND [ARGUMENT...]")
	}
	err := run(flag.Args(), *withDatabase)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.Exited() {
		os.Exit(exit.ExitCode())
	}
	if err != nil {
		log.Fatal("withpg: ", err)
	}
}

func run(command []string, withDatabase bool) (err error) {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	cleanUp := func(undo func() error) { err = errors.Join(err, undo()) }

	server := os.Getenv(pgtest.ServerVariable)
	if server == "" {
		// Packages are tested in parallel, each with many clients.
		cluster, err := pgtest.NewCluster("max_connections=300")
		if err != nil {
			return err
		}
		defer cleanUp(cluster.Close)
		server = cluster.URL()
	}
	env := append(os.Environ(), pgtest.ServerVariable+"="+server)
	if withDatabase {
		db, err := pgtest.NewDatabase(server)
		if err != nil {
			return err
		}
		defer cleanUp(db.Drop)
		env = append(env, "FSMOUNT_DB="+db.URL)
	}

	cmd := exec.CommandContext(ctx, command[0], command[1:]...)
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	cmd.Env, cmd.Stdin, cmd.Stdout, cmd.Stderr = env, os.Stdin, os.Stdout, os.Stderr
	return cmd.Run()
}
