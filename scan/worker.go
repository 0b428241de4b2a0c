package scan

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/pratique/pratique/internal/base/config"
	"github.com/pratique/pratique/internal/base/display"
	"github.com/pratique/pratique/internal/core"
	"github.com/pratique/pratique/scan/internal/job"
)

const (
	workerName     = "import-scan"
	defaultTimeout = time.Hour
)

// Worker is the path of import-scan: where the settings say, else beside this program, else on PATH.
func Worker(home string, settings config.Scan) (string, error) {
	candidates := []string{config.Resolve(home, settings.Worker)}
	if self, err := os.Executable(); settings.Worker == "" && err == nil {
		candidates = []string{filepath.Join(filepath.Dir(self), workerName), workerName}
	}
	for _, candidate := range candidates {
		if path, err := exec.LookPath(candidate); err == nil {
			return path, nil
		}
	}
	return "", fmt.Errorf("the scan worker %s is missing; install it, or set scan.worker in %s", cmp.Or(candidates[0], workerName), config.File)
}

func (s *Scanner) timeoutError() error {
	return fmt.Errorf("the scan took over %s (scan.timeout)", s.settings.Timeout)
}

// process is one run of the worker. It takes a task at a time, and none after one that it failed to answer.
type process struct {
	scanner *Scanner
	ctx     context.Context
	cancel  context.CancelCauseFunc
	cmd     *exec.Cmd
	stdin   io.WriteCloser
	stdout  io.ReadCloser
	stderr  cappedOutput
	answers *json.Decoder
	// ready is set once the worker has answered as this release's does.
	ready bool
	// failure is why the worker did not start, or has ended.
	failure error
}

func (s *Scanner) startWorker(ctx context.Context, program string, j job.Job) *process {
	p := &process{scanner: s}
	p.ctx, p.cancel = context.WithCancelCause(ctx)
	p.cmd = childProcess(p.ctx, program, "job")
	// What the worker's libraries make as they load is nearly all kept, so it turns its collector on only in main.
	p.cmd.Env, p.cmd.Stderr = []string{"GOGC=off"}, &p.stderr
	var err error
	if p.stdin, err = p.cmd.StdinPipe(); err == nil {
		p.stdout, err = p.cmd.StdoutPipe()
	}
	if err == nil {
		err = p.cmd.Start()
	}
	if err != nil {
		p.cancel(nil)
		p.failure = fmt.Errorf("start the scan worker: %w", err)
		return p
	}
	p.answers = json.NewDecoder(p.stdout)
	p.send(j)
	return p
}

// send reports no error, since a worker that does not listen gives no answer either, and its exit says more.
func (p *process) send(message any) { _ = json.NewEncoder(p.stdin).Encode(message) }

func (p *process) ask(task *job.Task) (job.Answer, error) {
	if p.failure != nil {
		return job.Answer{}, p.failure
	}
	watch := time.AfterFunc(p.scanner.settings.Timeout, func() { p.cancel(p.scanner.timeoutError()) })
	defer watch.Stop()
	p.send(task)
	answer, err := p.readAnswer(task)
	if err != nil {
		_, _ = p.stdin.Close(), p.stdout.Close()
		exit := p.cmd.Wait()
		p.failure = fmt.Errorf("the scan worker stopped: %w%s", cmp.Or(context.Cause(p.ctx), exit, err), p.stderr.firstLine())
		p.cancel(nil)
	}
	return answer, p.failure
}

func (p *process) readAnswer(task *job.Task) (answer job.Answer, err error) {
	if !p.ready {
		var ready job.Ready
		if err := p.answers.Decode(&ready); err != nil || ready.Protocol != job.Protocol {
			return answer, errors.New("the program did not answer as import-scan of this release does")
		}
		p.ready = true
	}
	if err := p.answers.Decode(&answer); err != nil {
		return answer, errors.New("the worker gave no answer")
	}
	if task.Layer != nil && answer.Record != nil {
		return answer, nil
	}
	for _, name := range task.Checks() {
		if !slices.ContainsFunc(answer.Checks, func(c core.Check) bool { return c.Name == name }) {
			answer.Checked(name, core.Errored, "the scan worker did not report this check")
		}
	}
	return answer, nil
}

// stop kills a worker that is no longer needed. It has nothing to save.
func (p *process) stop() {
	if p.failure == nil {
		p.cancel(nil)
		_ = p.cmd.Wait()
	}
}

// childProcess is a command that ends with this process, and takes its own children with it when ctx ends.
func childProcess(ctx context.Context, program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL, Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	cmd.WaitDelay = 10 * time.Second
	return cmd
}

// cappedOutput keeps the start of a child's output.
type cappedOutput struct{ text strings.Builder }

func (c *cappedOutput) Write(p []byte) (int, error) {
	const most = 1 << 20
	c.text.Write(p[:min(len(p), most-c.text.Len())])
	return len(p), nil
}

func (c *cappedOutput) firstLine() string {
	line, _, _ := strings.Cut(strings.TrimSpace(c.text.String()), "\n")
	if line == "" {
		return ""
	}
	return fmt.Sprintf(": %.300s", display.Line(line))
}
