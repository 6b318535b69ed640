package main

import "github.com/spf13/cobra"

func (a *app) storeCommand() *cobra.Command { return &cobra.Command{Use: "store", Hidden: true} }
