package integration

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
)

var seed = flag.Uint64("seed", 1, "seed of the model, crash and soak tests")

var (
	buildFlags = []string{"-buildvcs=false"}
	// scratch holds the binary and every test's sandbox.
	scratch string
	program string
)

func TestMain(m *testing.M) {
	// Parallel tests mostly wait, so the number of processors is too low a default.
	_ = flag.Set("test.parallel", "8")
	flag.Parse()
	syscall.Umask(0o022)
	err := build()
	if err == nil {
		m.Run()
	}
	// Never delete through a mount that a test failed to remove.
	if len(mountsUnder(scratch)) == 0 {
		_ = os.RemoveAll(scratch)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func build() (err error) {
	if scratch, err = publicTempDir("", "fsmount-test-"); err != nil {
		return err
	}
	program = filepath.Join(scratch, "fsmount")
	args := append([]string{"build", "-o", program}, buildFlags...)
	if out, err := exec.Command("go", append(args, "../cmd/fsmount")...).CombinedOutput(); err != nil {
		return fmt.Errorf("building fsmount: %w\n%s", err, out)
	}
	return nil
}

// publicTempDir makes a folder that tests acting as another user can enter.
func publicTempDir(parent, prefix string) (string, error) {
	dir, err := os.MkdirTemp(parent, prefix)
	if err != nil {
		return "", err
	}
	return dir, os.Chmod(dir, 0o755)
}
