package main

import (
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/alecthomas/kong"
)

// These tests hold docs/configuration.md to the model from which --help is printed.

const (
	commandTableHead = "| Command | Job | Exit status |"
	flagTableHead    = "| Flag | Default | Meaning |"
	// The paragraph before a table of flags begins like this, and names the commands that take them.
	flagTableIntro = "Flags of "
	everyCommand   = flagTableIntro + "every command:"
)

var (
	quotedCommand = regexp.MustCompile("`([a-z]+(?: [a-z]+)?)[^`]*`")
	flagName      = regexp.MustCompile(`--[a-z][a-z-]*`)
	statedDefault = regexp.MustCompile(`Default:? (.+)\.$`)
)

// flagDefaults maps each flag of one command to its default, as the page words it.
type flagDefaults map[string]string

func TestTheConfigurationPageListsEveryCommand(t *testing.T) {
	var listed []string
	for _, block := range configurationBlocks(t) {
		for _, row := range tableRows(block, commandTableHead) {
			listed = append(listed, commandsIn(row[0])...)
		}
	}
	slices.Sort(listed)
	if want := slices.Sorted(maps.Keys(flagsInHelp())); !slices.Equal(listed, want) {
		t.Errorf("the page lists the commands\n%q\nand --help\n%q", listed, want)
	}
}

func TestTheConfigurationPageHasTheFlagsAndDefaultsOfEachCommand(t *testing.T) {
	help := flagsInHelp()
	page := flagsOnPage(t, slices.Collect(maps.Keys(help)))
	for command, flags := range help {
		for flag, want := range flags {
			got, isListed := page[command][flag]
			if !isListed {
				t.Errorf("the page lacks %s %s", command, flag)
			} else if got != want {
				t.Errorf("the default of %s %s is %q, and the page says %q", command, flag, want, got)
			}
		}
	}
	for command, flags := range page {
		for flag := range flags {
			if _, exists := help[command][flag]; !exists {
				t.Errorf("the page has %s %s, which does not exist", command, flag)
			}
		}
	}
}

func TestTheConfigurationPageMentionsNoUnknownFlag(t *testing.T) {
	known := flagDefaults{"--help": ""}
	for _, flags := range flagsInHelp() {
		maps.Copy(known, flags)
	}
	for _, block := range configurationBlocks(t) {
		for _, flag := range flagName.FindAllString(block, -1) {
			if _, exists := known[flag]; !exists {
				t.Errorf("the page mentions %s, which no command has", flag)
			}
		}
	}
}

// flagsInHelp is keyed by command.
func flagsInHelp() map[string]flagDefaults {
	commands := map[string]flagDefaults{}
	for _, command := range kong.Must(&commandLine{}).Model.Leaves(true) {
		flags := flagDefaults{}
		for _, flag := range slices.Concat(command.AllFlags(true)...) {
			flags["--"+flag.Name] = defaultOf(flag)
		}
		delete(flags, "--help")
		commands[command.Path()] = flags
	}
	return commands
}

// defaultOf gives the value that the parser fills in, or else the one that the help text states. If a
// flag has both and they differ, the page must have both, as in "`.` (the current folder)".
func defaultOf(flag *kong.Flag) string {
	var stated string
	if match := statedDefault.FindStringSubmatch(flag.Help); match != nil {
		stated = match[1]
	}
	switch {
	case flag.Required && len(flag.Xor) == 0:
		return "required"
	case !flag.HasDefault:
		return stated
	case stated == "" || stated == flag.Default:
		return flag.Default
	default:
		return flag.Default + " (" + stated + ")"
	}
}

// flagsOnPage is keyed by command.
func flagsOnPage(t *testing.T, allCommands []string) map[string]flagDefaults {
	t.Helper()
	page := map[string]flagDefaults{}
	blocks := configurationBlocks(t)
	for i, block := range blocks {
		table := flagsInTable(block)
		if len(table) == 0 {
			continue
		}
		intro := blocks[i-1]
		commands := commandsIn(intro)
		if intro == everyCommand {
			commands = allCommands
		}
		if !strings.HasPrefix(intro, flagTableIntro) || len(commands) == 0 {
			t.Fatalf("a table of flags must follow a paragraph like \"%s`serve` and `dev`:\", and not %q", flagTableIntro, intro)
		}
		for _, command := range commands {
			if page[command] == nil {
				page[command] = flagDefaults{}
			}
			for flag, value := range table {
				if _, isListed := page[command][flag]; isListed {
					t.Errorf("the page has %s %s twice", command, flag)
				}
				page[command][flag] = value
			}
		}
	}
	return page
}

func flagsInTable(block string) flagDefaults {
	flags := flagDefaults{}
	for _, row := range tableRows(block, flagTableHead) {
		for _, flag := range flagName.FindAllString(row[0], -1) {
			flags[flag] = strings.TrimSpace(strings.ReplaceAll(row[1], "`", ""))
		}
	}
	return flags
}

// configurationBlocks returns the page's headings, paragraphs and tables.
func configurationBlocks(t *testing.T) []string {
	t.Helper()
	page, err := os.ReadFile("../../docs/configuration.md")
	if err != nil {
		t.Fatal(err)
	}
	return strings.Split(strings.TrimSpace(string(page)), "\n\n")
}

// tableRows returns the cells of each row, or nothing unless the block is a table with this head.
func tableRows(block, head string) (rows [][]string) {
	lines := strings.Split(block, "\n")
	if lines[0] != head {
		return nil
	}
	for _, line := range lines[2:] {
		rows = append(rows, strings.Split(strings.TrimPrefix(line, "|"), "|"))
	}
	return rows
}

// commandsIn leaves out arguments: "`log backup DIR`" gives "log backup".
func commandsIn(text string) (commands []string) {
	for _, match := range quotedCommand.FindAllStringSubmatch(text, -1) {
		commands = append(commands, match[1])
	}
	return commands
}
