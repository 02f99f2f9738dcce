package main

import (
	"io"

	"github.com/spf13/cobra"

	"github.com/fsmount/fsmount/internal/tools"
)

func instructionsCommand(a *app) *cobra.Command {
	var chosen toolFlags
	var dir string
	cmd := &cobra.Command{
		Use:   "instructions",
		Short: "Print instructions for an agent's prompt",
		Long: `Print the instructions that "fsmount mcp" sends with the same flags, for a client
that does not pass them on to the model. With --mount, print those for an agent
that has a shell instead of the tools.`,
		Example:           "  fsmount instructions --read-only\n  fsmount instructions --mount /workspace >> AGENTS.md",
		Args:              takes(),
		ValidArgsFunction: completeArgs(),
		RunE: func(cmd *cobra.Command, _ []string) error {
			set, err := chosen.set(cmd)
			if err != nil {
				return err
			}
			text := set.Instructions()
			if dir != "" {
				text = tools.ShellInstructions(dir, chosen.ReadOnly)
			} else if cmd.Flags().Changed("mount") {
				return usagef("--mount is empty: give it a value, or leave it out")
			}
			if a.json {
				return a.report(map[string]string{"instructions": text})
			}
			_, err = io.WriteString(a.stdout, text)
			return err
		},
	}
	chosen.add(cmd)
	cmd.Flags().StringVar(&dir, "mount", "", "write for an agent with a shell, that sees the workspace at `DIR`")
	_ = cmd.MarkFlagDirname("mount")
	return cmd
}
