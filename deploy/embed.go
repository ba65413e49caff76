// Package deploy embeds the servers' config files, so that `voucherd dev` and
// the tests run with the settings that docker-compose.yml deploys.
package deploy

import "embed"

// Configs holds this folder's .conf files under their own names.
//
//go:embed *.conf
var Configs embed.FS
