package main

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/spf13/cobra"
	"go.yaml.in/yaml/v3"
)

func readDeployed(t *testing.T, name string) string {
	t.Helper()
	content, err := os.ReadFile(filepath.Join("../../deploy", name))
	if err != nil {
		t.Fatal(err)
	}
	return string(content)
}

// A deployment is the part of a file in deploy/ that runs fsmount.
type deployment struct {
	mount, probe []string
	start, stop  time.Duration // how long each may take
}

func deployments(t *testing.T) map[string]deployment {
	var pod struct {
		Spec struct {
			Grace int `yaml:"terminationGracePeriodSeconds"`
			Init  []struct {
				Args    []string
				Startup struct {
					Exec     struct{ Command []string }
					Period   int `yaml:"periodSeconds"`
					Failures int `yaml:"failureThreshold"`
				} `yaml:"startupProbe"`
			} `yaml:"initContainers"`
		}
	}
	var compose struct {
		Services map[string]struct {
			Command     []string
			Grace       time.Duration `yaml:"stop_grace_period"`
			Healthcheck struct {
				Test  []string
				Start time.Duration `yaml:"start_period"`
			}
		}
	}
	for name, into := range map[string]any{"kubernetes/pod.yaml": &pod, "compose.yaml": &compose} {
		if err := yaml.Unmarshal([]byte(readDeployed(t, name)), into); err != nil {
			t.Fatal(name, err)
		}
	}
	unit := map[string]string{}
	for line := range strings.Lines(strings.ReplaceAll(readDeployed(t, "systemd/fsmount@.service"), "\\\n", "")) {
		key, value, _ := strings.Cut(strings.TrimSpace(line), "=")
		unit[key] = strings.ReplaceAll(value, "$OPTIONS", "")
	}
	unitStart, _ := time.ParseDuration(unit["TimeoutStartSec"])
	unitStop, _ := time.ParseDuration(unit["TimeoutStopSec"])

	sidecar, service := pod.Spec.Init[len(pod.Spec.Init)-1], compose.Services["fsmount"]
	startup := sidecar.Startup
	return map[string]deployment{
		"pod":     {sidecar.Args, startup.Exec.Command[1:], time.Duration(startup.Period*startup.Failures) * time.Second, time.Duration(pod.Spec.Grace) * time.Second},
		"compose": {service.Command, service.Healthcheck.Test[2:], service.Healthcheck.Start, service.Grace},
		"unit":    {strings.Fields(unit["ExecStart"])[1:], nil, unitStart, unitStop},
	}
}

// accepted requires that a command line parses, without running it.
func accepted(t *testing.T, line []string) *cobra.Command {
	t.Helper()
	cmd, rest, err := newRoot(&app{}).Find(line)
	if err == nil {
		err = cmd.ParseFlags(rest)
	}
	if err == nil {
		err = cmd.ValidateArgs(cmd.Flags().Args())
	}
	if err != nil {
		t.Fatalf("fsmount %q: %v", line, err)
	}
	return cmd
}

func TestDeployedCommandsExistAndFitTheirTimeouts(t *testing.T) {
	for name, d := range deployments(t) {
		t.Run(name, func(t *testing.T) {
			if d.probe != nil {
				accepted(t, d.probe)
			}
			if flags := accepted(t, d.mount).Flags(); !flags.Changed("require-db") || flags.Changed("takeover") || flags.Changed("db") {
				t.Errorf("%q needs --require-db, and neither --takeover nor --db", d.mount)
			}
			given := map[string]time.Duration{}
			for _, arg := range d.mount {
				flag, value, _ := strings.Cut(arg, "=")
				given[flag], _ = time.ParseDuration(value)
			}
			if wait := given["--wait"]; wait <= d.stop || wait >= d.start {
				t.Errorf("--wait is %v: it must outlast a shutdown (%v) and fit in a start (%v)", wait, d.stop, d.start)
			}
			if drain, save := given["--drain-timeout"], given["--db-timeout"]; drain == 0 || save == 0 || drain+save >= d.stop {
				t.Errorf("a shutdown of %v does not cover a drain of %v and a last save of %v", d.stop, drain, save)
			}
		})
	}
}

func TestDeployedVariablesAreRead(t *testing.T) {
	var source strings.Builder
	files, _ := filepath.Glob("*.go")
	for _, file := range files {
		if content, _ := os.ReadFile(file); !strings.HasSuffix(file, "_test.go") {
			source.Write(content)
		}
	}
	var deployed string
	for _, name := range []string{"Dockerfile", "compose.yaml", "kubernetes/pod.yaml", "systemd/fsmount@.service"} {
		deployed += readDeployed(t, name)
	}
	for _, name := range regexp.MustCompile(`FSMOUNT_\w+`).FindAllString(deployed, -1) {
		if !strings.Contains(source.String(), `os.Getenv("`+name+`")`) {
			t.Errorf("deploy/ sets %s, which nothing reads", name)
		}
	}
	if !strings.Contains(readDeployed(t, "Dockerfile"), "FSMOUNT_REQUIRE_DB=1") {
		t.Error("the image would start with no database named")
	}
}
