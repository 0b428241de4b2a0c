package eval

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"path/filepath"
	"strings"
	"unicode/utf8"

	"github.com/opencontainers/go-digest"

	"github.com/pratique/pratique/eval/internal/attempt"
	"github.com/pratique/pratique/eval/internal/gateway"
	"github.com/pratique/pratique/eval/internal/local"
	"github.com/pratique/pratique/eval/internal/review"
	"github.com/pratique/pratique/eval/internal/worktree"
	"github.com/pratique/pratique/internal/base/display"
	"github.com/pratique/pratique/internal/base/fault"
	"github.com/pratique/pratique/internal/base/store"
	"github.com/pratique/pratique/internal/base/textfile"
	"github.com/pratique/pratique/internal/base/tracing"
	"github.com/pratique/pratique/internal/core"
	"github.com/pratique/pratique/internal/inside/release"
	"github.com/pratique/pratique/internal/inside/runs"
	"github.com/pratique/pratique/internal/trust/policy"
	"github.com/pratique/pratique/internal/trust/site"
)

// MaxTask is the most bytes of a task's text.
const MaxTask = 100 << 10

// WorkOptions say what real work to do.
type WorkOptions struct {
	// Repo is a name or a URL under run.repos. Base is its branch to start from, or "" for the default one.
	Repo, Base string
	Task       string
	// Migration, if set, is a name under run.migrations.
	Migration string
	// Environment is production if empty. Track is "stable", "canary", or "" to go by the canary's share.
	Environment, Track string
	// Team, if set, replaces the repository's.
	Team string
	// Executor and Mirrors are as in Options.
	Executor string
	Mirrors  http.Handler
	// Progress, if set, gets the record each time that it has been stored. Its error ends the run.
	Progress func(*runs.Record) error
}

// work is one call of Work.
type work struct {
	WorkOptions
	workSettings
	choice
	site    *site.Site
	policy  *policy.Policy
	models  map[string]gateway.Upstream
	record  *runs.Record
	journal *attempt.Journal
}

// ending is an error that says which outcome it is.
type ending struct {
	error
	outcome runs.Outcome
}

func (e ending) Unwrap() error { return e.error }

func endsAs(outcome runs.Outcome, format string, args ...any) error {
	return ending{fault.Refused.Errorf(format, args...), outcome}
}

// Work has the combination that the gate clears take a task through the steps of an eval's attempt, and pushes the
// result as a new branch. The error is nil only then. The record is nil if the options or the settings are wrong.
func Work(ctx context.Context, s *site.Site, o WorkOptions) (_ *runs.Record, err error) {
	w := &work{WorkOptions: o, site: s, policy: policy.Load(s)}
	if err := w.prepare(ctx); err != nil {
		return nil, err
	}
	done, err := runs.Begin(s, w.record)
	if err != nil {
		return nil, err
	}
	defer done()
	r := w.record
	traced, end := tracing.Start(ctx, "run", "run", r.ID, "repo", r.Repo, "team", r.Team, "combination", r.Name)
	defer end(nil)
	err = w.do(traced)
	ended, isEnding := errors.AsType[ending](err)
	switch {
	case err == nil:
		r.Outcome = runs.Pushed
	case isEnding:
		r.Outcome = ended.outcome
	case ctx.Err() != nil:
		r.Outcome, err = runs.Stopped, fmt.Errorf("the run was stopped %s, and has left no branch", r.Reached())
	case fault.KindOf(err) == fault.Refused:
		r.Outcome = runs.Refused
	default:
		r.Outcome = runs.Errored
	}
	if err != nil {
		r.Why = review.Redact(fmt.Sprintf("%.8000s", err))
	}
	tracing.Note(traced, "outcome", string(r.Outcome))
	return r, errors.Join(err, runs.End(s, r))
}

func (w *work) prepare(ctx context.Context) (err error) {
	task := tidyTask(w.Task)
	switch {
	case task == "":
		return fault.Usage.Errorf("the task is empty")
	case len(w.Task) > MaxTask || !utf8.ValidString(task) || strings.ContainsRune(task, 0):
		return fault.Usage.Errorf("the task must be text in UTF-8, of up to %s", display.Size(MaxTask))
	case w.Track != "" && w.Track != stableTrack && w.Track != canaryTrack:
		return fault.Usage.Errorf("--track is %q; write %s or %s", w.Track, stableTrack, canaryTrack)
	}
	if err := checkExecutor(w.Executor); err != nil {
		return err
	}
	if w.workSettings, err = readWorkSettings(w.site, w.WorkOptions); err != nil {
		return err
	}
	w.Task, w.Environment = task, cmp.Or(w.Environment, release.Production)
	w.choice, err = store.Query(w.site.Store, func(tx *store.Tx) (choice, error) { return choose(ctx, w.site, tx, w.Environment, w.Track) })
	if err != nil {
		return err
	}
	if w.allowed() {
		if w.models, err = w.endpoints(w.site, w.Environment); err != nil {
			return err
		}
	}
	shown := review.Redact(task)
	w.record = &runs.Record{
		Team: w.team, Environment: w.Environment, Combination: w.answer.Combination, Name: w.answer.Name, Canary: w.isCanary,
		Repo: w.name, Title: titleOf(shown), Task: shown, Migration: w.Migration, Warnings: w.answer.Warnings,
	}
	w.journal = &attempt.Journal{Work: &w.record.Work, Changed: w.saveProgress, Decided: w.auditCall}
	return nil
}

func tidyTask(text string) string {
	return strings.TrimSpace(textfile.WithLF(strings.TrimPrefix(text, "\uFEFF")))
}

// steering is what would tell a Git server to skip CI, or to close or notify something, in a commit's message.
var steering = strings.NewReplacer("[", "(", "]", ")", "#", "＃", "@", "＠", "***", "", "skip-checks", "skip checks")

func titleOf(task string) string {
	const most = 72
	first, _, _ := strings.Cut(strings.TrimLeft(task, "# \t\n"), "\n")
	title := []rune(runs.WithoutClosing(steering.Replace(display.Line(first))))
	if len(title) > most {
		return string(title[:most-1]) + "…"
	}
	return cmp.Or(string(title), "A task")
}

// saveProgress also asks the gate again, so that a rollback or a recall stops a run at its next step.
func (w *work) saveProgress(ctx context.Context) error {
	var answer release.Answer
	err := w.site.Store.Update(func(tx *store.Tx) (err error) {
		if answer, err = release.Gate(ctx, w.site, tx, w.Environment, w.Combination); err != nil {
			return err
		}
		return runs.Save(tx, w.record)
	})
	switch {
	case w.record.Branch != "":
		return nil // nothing can take the push back, and runs.End stores the record
	case err != nil:
		return err
	case !answer.Allowed:
		return answer.Err()
	case w.Progress != nil:
		return w.Progress(w.record)
	}
	return nil
}

func (w *work) auditCall(call runs.Call) error {
	return w.site.Store.Update(func(tx *store.Tx) error { return runs.AuditCall(w.site, tx, w.record, call) })
}

func (w *work) do(ctx context.Context) error {
	if err := w.refusal(w.Environment); err != nil {
		return err
	}
	rules, err := rulesFor(ctx, w.policy, w.Combination, w.answer.Promotion.TaskSet, 0)
	if err != nil {
		return err
	}
	cluster, err := openCluster(ctx, w.site, w.Executor, w.record.ID)
	if err != nil {
		return err
	}
	space, err := openWorkspace(ctx, w.site, cluster.remote)
	if err != nil {
		return err
	}
	defer space.close()
	executor, err := space.executor(cluster, w.policy, w.Mirrors)
	if err != nil {
		return err
	}
	job := &attempt.Job{Statement: w.Task, Procedure: w.procedure, Migration: w.migration, Languages: rules.Languages, Journal: w.journal}
	clone, err := w.fetch(ctx, job, filepath.Join(space.runner.Scratch, "clone"))
	if err != nil {
		return err
	}
	executor.RealWork = &local.RealWork{Repo: job.Repo, Base: job.Base}
	outcome, err := w.attempt(ctx, executor, job)
	if err != nil {
		return err
	}
	if err := w.verdict(outcome, rules.RequireReview); err != nil {
		return err
	}
	return w.push(ctx, clone, outcome.Tree)
}

func (w *work) fetch(ctx context.Context, job *attempt.Job, dir string) (clone *worktree.Clone, err error) {
	err = w.journal.Step(ctx, runs.Step{Name: runs.StepFetch}, func(ctx context.Context, _ *runs.Step) (err error) {
		if clone, err = w.remote.Clone(ctx, w.Base, dir); err != nil {
			return fmt.Errorf("fetch %s; see its url and token under run.repos: %w", w.name, err)
		}
		job.Repo, w.record.Base, w.record.BaseCommit = clone.Repo, clone.Branch, clone.Commit
		job.Base, err = clone.Tree(ctx, clone.Commit)
		return err
	})
	return clone, err
}

// attempt keeps the diff and the transcript, however it ends.
func (w *work) attempt(ctx context.Context, executor attempt.Executor, job *attempt.Job) (*attempt.Outcome, error) {
	session, err := startSession(ctx, executor, w.Combination, w.models)
	if err != nil {
		return nil, err
	}
	defer session.Close()
	outcome, err := session.Attempt(ctx, job)
	if outcome != nil {
		w.record.Diff = textPath(w.site, digest.FromString(outcome.Diff))
		w.record.Transcript = textPath(w.site, digest.FromString(outcome.Transcript))
		err = errors.Join(err, saveText(w.site, outcome.Diff), saveText(w.site, outcome.Transcript))
	}
	return outcome, err
}

// verdict is nil only for a diff that has passed its checks, and its review where policy wants one.
func (w *work) verdict(outcome *attempt.Outcome, requireReview bool) error {
	r := w.record
	switch {
	case outcome.Diff == "":
		return endsAs(runs.Unfinished, "there is no change to push: %s", outcome.Grade.Why)
	case !r.PassedChecks():
		var reasons []string
		for _, c := range r.Checks {
			if first, _, _ := strings.Cut(c.Detail, "\n"); c.Status == core.Failed {
				reasons = append(reasons, first)
			}
		}
		return endsAs(runs.ChecksFailed, "nothing was pushed: %s", strings.Join(reasons, "; "))
	case r.Review.Status == core.Failed:
		return endsAs(runs.Rejected, "nothing was pushed: %s", r.Review.Detail)
	case r.Review.Status == core.Skipped && requireReview:
		return endsAs(runs.Rejected, "nothing was pushed: policy wants a review, and it was skipped: %s", r.Review.Detail)
	}
	return nil
}

func (w *work) push(ctx context.Context, clone *worktree.Clone, tree worktree.Tree) error {
	r, branch := w.record, w.prefix+w.record.ID
	return w.journal.Step(ctx, runs.Step{Name: runs.StepPush, Subject: branch}, func(ctx context.Context, _ *runs.Step) error {
		message := fmt.Sprintf("%s\n\nPratique-Run: %s\nPratique-Combination: %s %s\n", r.Title, r.ID, r.Name, r.Combination)
		commit, err := clone.CommitTree(ctx, tree, message, w.author, w.site.Now())
		if err != nil {
			return err
		}
		// A push that has begun goes on past a signal, so that the record says truly whether there is a branch.
		if err := clone.Push(context.WithoutCancel(ctx), commit, branch); err != nil {
			return fmt.Errorf("push %s to %s; its token must be allowed to make branches under %s: %w", branch, w.name, w.prefix, err)
		}
		r.Branch, r.Commit = branch, commit
		return nil
	})
}
