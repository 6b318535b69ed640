package main

import "github.com/spf13/cobra"

func (a *app) exportOpenClawCommand() *cobra.Command {
	return &cobra.Command{Use: "openclaw", Hidden: true}
}
