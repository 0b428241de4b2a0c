package main

import (
	"bytes"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/google/renameio/v2"
	"github.com/urfave/cli/v2"

	"github.com/pratique/pratique/eval"
	"github.com/pratique/pratique/internal/base/config"
	"github.com/pratique/pratique/internal/base/fault"
	"github.com/pratique/pratique/internal/base/textfile"
	"github.com/pratique/pratique/internal/inside/mirror"
	"github.com/pratique/pratique/internal/inside/release"
	"github.com/pratique/pratique/internal/inside/runs"
	"github.com/pratique/pratique/internal/trust/site"
)

func runCommand() *cli.Command {
	return &cli.Command{
		Name: "run", Usage: "have the promoted combination take a task to a checked, reviewed branch", ArgsUsage: "REPO --task TEXT|FILE",
		Flags: []cli.Flag{
			&cli.StringFlag{Name: "task", Usage: "the task, as `TEXT|FILE`; - reads it from standard input"},
			&cli.StringFlag{Name: "env", Usage: "use the combination promoted to `NAME`", Value: release.Production},
			&cli.StringFlag{Name: "track", Usage: "use the one that is `stable|canary`", DefaultText: "by the canary's share"},
			&cli.StringFlag{Name: "base", Usage: "start from `BRANCH`", DefaultText: "the repository's default"},
			&cli.StringFlag{Name: "migration", Usage: "start with the command `NAME` under run.migrations"},
			&cli.StringFlag{Name: "team", Usage: "count the run for the team `NAME`", DefaultText: "the repository's"},
			&cli.StringFlag{Name: "executor", Usage: "where sandboxes run, `local|kubernetes`", Value: "local"},
			&cli.StringFlag{Name: "report", Usage: "write a report in Markdown to `FILE`"},
			&cli.StringFlag{Name: "report-json", Usage: "write the report as JSON to `FILE`"},
		},
		Action: onSite(config.Inside, runTask),
	}
}

func runTask(c *cli.Context, s *site.Site) error {
	task, err := readTask(c.String("task"), c.App.Reader)
	if err != nil {
		return err
	}
	mirrors, err := mirror.New(s, kinds())
	if err != nil {
		return err
	}
	defer mirrors.Close()
	record, err := eval.Work(c.Context, s, eval.WorkOptions{
		Repo: c.Args().First(), Base: c.String("base"), Task: task, Migration: c.String("migration"), Team: c.String("team"),
		Environment: c.String("env"), Track: c.String("track"), Executor: c.String("executor"), Mirrors: mirrors,
		Progress: func(r *runs.Record) error {
			aside(c, func(p *page) { printStep(p, r) })
			return writeRunReports(c, r)
		},
	})
	if record == nil {
		return err
	}
	next := either(record.Branch == "", "", "open a pull request from "+record.Branch+" to "+record.Base)
	return errors.Join(err, writeRunReports(c, record), respond(c, record, next, func(p *page) { printRun(p, record) }))
}

// readTask reads only the kinds of file in which tasks are written. A pipeline may pass on anyone's text, which must not be
// able to name a key of this host and so put it into a report. Nor is a mistyped path taken for the task itself.
func readTask(arg string, stdin io.Reader) (string, error) {
	_, err := os.Stat(arg)
	exists, isOneWord := err == nil, len(strings.Fields(arg)) == 1
	isText := slices.Contains([]string{".md", ".markdown", ".txt"}, strings.ToLower(filepath.Ext(arg)))
	var text []byte
	switch {
	case arg == "-":
		text, err = io.ReadAll(io.LimitReader(textfile.NewReader(stdin), eval.MaxTask+1))
	case isText && (exists || isOneWord):
		text, err = textfile.Read(arg, eval.MaxTask)
	case exists || isOneWord && strings.Contains(arg, "/"):
		err = fault.Usage.Errorf("--task %q looks like a file's name; give a file that ends in .md or .txt, or any other as --task - <FILE", arg)
	default:
		return arg, nil
	}
	return string(text), err
}

// writeRunReports is called at every step, so that the files of a killed run say how far it came.
func writeRunReports(c *cli.Context, r *runs.Record) error {
	var asJSON bytes.Buffer
	if err := printJSON(&asJSON, r, ""); err != nil {
		return err
	}
	for flag, text := range map[string][]byte{"report": []byte(r.Markdown()), "report-json": asJSON.Bytes()} {
		if !c.IsSet(flag) {
			continue
		}
		if err := renameio.WriteFile(c.String(flag), text, 0o644); err != nil {
			return fault.Usage.Errorf("write the --%s %s: %w", flag, c.String(flag), err)
		}
	}
	return nil
}

func printStep(p *page, r *runs.Record) {
	step := r.Steps[len(r.Steps)-1]
	name := strings.TrimSpace(step.Name + " " + step.Subject)
	switch {
	case step.Status == "":
		p.line("%s …", name)
	case step.Detail == "":
		p.line("%s: %s", name, step.Status)
	default:
		p.line("%s: %s: %s", name, step.Status, step.Detail)
	}
}

func printRun(p *page, r *runs.Record) {
	p.row("Run", r.ID)
	p.row("Outcome", r.Outcome)
	for _, row := range [][2]string{{"Branch", r.Branch}, {"Combination", r.Name}, {"Diff", r.Diff}, {"Transcript", r.Transcript}} {
		if row[1] != "" {
			p.row(row[0], row[1])
		}
	}
	for _, check := range r.Checks {
		p.row("Check "+check.Name, check.Status)
	}
	if r.Review != nil {
		p.row("Review", r.Review.Status)
	}
	p.row("Denied calls", r.Tools.Denied)
	p.row("Tokens", r.Tokens)
	for _, warning := range r.Warnings {
		p.row("Warning", warning)
	}
}
