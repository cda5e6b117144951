package main

import (
	"cmp"
	"fmt"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"
)

// The Makefile sets these. Without it, they come from what Go records of the build.
var version, commit string

func buildVersion() (string, string) {
	var module, revision string
	if info, ok := debug.ReadBuildInfo(); ok {
		if info.Main.Version != "(devel)" {
			module = info.Main.Version
		}
		for _, setting := range info.Settings {
			if setting.Key == "vcs.revision" {
				revision = fmt.Sprintf("%.12s", setting.Value)
			}
		}
	}
	return cmp.Or(version, module, "dev"), cmp.Or(commit, revision, "unknown")
}

func describeVersion() string {
	version, commit := buildVersion()
	return fmt.Sprintf("%s (commit %s, %s %s/%s)", version, commit, runtime.Version(), runtime.GOOS, runtime.GOARCH)
}

func newVersionCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "version",
		Short: "Print the version and commit",
		Args:  cobra.NoArgs,
		Run:   func(*cobra.Command, []string) { printVersion() },
	}
}

func printVersion() { fmt.Println("swarmvitals", describeVersion()) }

// addVersionFlag stands in for cobra's own, whose wording takes a template.
// A program that can run one keeps every exported method of every library.
func addVersionFlag(root *cobra.Command) {
	asked := root.Flags().BoolP("version", "v", false, "print the version and commit")
	root.RunE = func(*cobra.Command, []string) error {
		if !*asked {
			return root.Help()
		}
		printVersion()
		return nil
	}
}
