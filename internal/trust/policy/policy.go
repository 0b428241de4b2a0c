// Package policy asks Rego. The default policy is embedded; a file in a state folder's policy/ adds to it, or
// takes the place of the default file of the same name. A policy that does not compile, or gives no answer, denies.
package policy

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/open-policy-agent/opa/v1/ast"
	"github.com/open-policy-agent/opa/v1/rego"
	"github.com/opencontainers/go-digest"

	"github.com/pratique/pratique/internal/base/config"
	"github.com/pratique/pratique/internal/base/digests"
	"github.com/pratique/pratique/internal/base/fault"
	"github.com/pratique/pratique/internal/trust/site"
	"github.com/pratique/pratique/manifests"
)

const timeLimit = 5 * time.Minute

// Policy is a side's Rego files as they were when it was loaded. It is safe for concurrent use.
type Policy struct {
	// Digest covers every file but the tests, and whether the config accepts password keys.
	Digest digest.Digest

	side     string
	approval config.Approval
	files    map[string]string
	*compilation
}

// compilation is made when it is first needed, and shared by the policies that have the same files.
type compilation struct {
	of       digest.Digest
	compiler func() (*ast.Compiler, error)
	prepared sync.Map
}

// latest spares a command, or each request to a server, from compiling the same files again.
var latest atomic.Pointer[compilation]

// Load reads the policy. It cannot fail: what is wrong with it is the error of every query.
func Load(s *site.Site) *Policy {
	files, err := Read(s)
	p := &Policy{side: s.Config.Side, approval: s.Config.Approval, files: files}
	rules := p.Files()
	p.Digest = digests.Of([]any{rules, err == nil, p.approval.PasswordKeys})
	if err != nil {
		p.compilation = &compilation{compiler: func() (*ast.Compiler, error) { return nil, err }}
		return p
	}
	// The quoting keeps apart bytes that are not UTF-8, which have one spelling in Digest.
	of := digest.FromString(fmt.Sprintf("%q", rules))
	if p.compilation = latest.Load(); p.compilation == nil || p.of != of {
		p.compilation = &compilation{of: of, compiler: sync.OnceValues(func() (*ast.Compiler, error) { return compile(rules) })}
		latest.Store(p.compilation)
	}
	return p
}

// CompileAhead starts on the policy in the background, for a command that has other work before its first query.
func CompileAhead(s *site.Site) {
	p := Load(s)
	go func() { _ = p.Check() }() // The query reports the error.
}

// Check says why the policy would deny everything, if it would.
func (p *Policy) Check() error {
	if _, err := p.compiler(); err != nil {
		return fault.Usage.Errorf("the policy does not compile: %w", err)
	}
	return nil
}

// offline is all of Rego but what reaches the network or the environment.
func offline() *ast.Capabilities {
	c := ast.CapabilitiesForThisVersion()
	c.AllowNet = []string{}
	c.Builtins = slices.DeleteFunc(slices.Clone(c.Builtins), func(b *ast.Builtin) bool {
		return slices.Contains([]string{ast.HTTPSend.Name, ast.NetLookupIPAddr.Name, ast.OPARuntime.Name}, b.Name)
	})
	return c
}

func parse(files map[string]string) (map[string]*ast.Module, error) {
	modules := map[string]*ast.Module{}
	for name, text := range files {
		m, err := ast.ParseModule(name, text)
		if err != nil {
			return nil, err
		}
		modules[name] = m
	}
	return modules, nil
}

func compile(files map[string]string) (*ast.Compiler, error) {
	modules, err := parse(files)
	if err != nil {
		return nil, err
	}
	if err := checkAllAreRead(modules); err != nil {
		return nil, err
	}
	c := ast.NewCompiler().WithCapabilities(offline())
	if c.Compile(modules); c.Failed() {
		return nil, c.Errors
	}
	return c, nil
}

// Query evaluates a rule such as "data.pratique.tools.answer" and decodes its value into out, as JSON would.
// A rule that is undefined is an error, which the caller must take as a denial.
func (p *Policy) Query(ctx context.Context, rule string, input, out any) error {
	ctx, cancel := context.WithTimeout(ctx, timeLimit)
	defer cancel()
	query, err := p.prepare(ctx, rule)
	if err != nil {
		return fmt.Errorf("the policy does not compile: %w", err)
	}
	parsed, err := ast.InterfaceToValue(input)
	if err != nil {
		return fmt.Errorf("prepare the input for %s: %w", rule, err)
	}
	results, err := query.Eval(ctx, rego.EvalParsedInput(parsed))
	if err != nil {
		return fmt.Errorf("the policy fails on %s: %w", rule, err)
	}
	if len(results) != 1 || len(results[0].Expressions) != 1 {
		return fmt.Errorf("the policy gives no answer for %s", rule)
	}
	value, err := json.Marshal(results[0].Expressions[0].Value)
	if err == nil {
		err = json.Unmarshal(value, out)
	}
	if err != nil {
		return fmt.Errorf("the policy's answer for %s has the wrong shape: %w", rule, err)
	}
	return nil
}

func (p *Policy) prepare(ctx context.Context, rule string) (rego.PreparedEvalQuery, error) {
	if query, ok := p.prepared.Load(rule); ok {
		return query.(rego.PreparedEvalQuery), nil
	}
	c, err := p.compiler()
	if err != nil {
		return rego.PreparedEvalQuery{}, err
	}
	// Without strict errors, a built-in that fails would make its denial vanish.
	query, err := rego.New(rego.Query(rule), rego.Compiler(c), rego.StrictBuiltinErrors(true)).PrepareForEval(ctx)
	if err == nil {
		p.prepared.Store(rule, query)
	}
	return query, err
}

const (
	// Folder is where a state folder keeps its own Rego files.
	Folder = "policy"

	maxFiles    = 1000
	maxFileSize = 4 << 20
)

// loneCR ends a line for an editor but not for Rego, whose comment would run on over the rules below it.
var loneCR = regexp.MustCompile(`\r[^\r\n]`)

// Defaults is the text of the embedded files, by name.
func Defaults() map[string]string {
	files := map[string]string{}
	entries, _ := manifests.Policy.ReadDir(Folder)
	for _, e := range entries {
		text, _ := manifests.Policy.ReadFile(path.Join(Folder, e.Name()))
		files[e.Name()] = string(text)
	}
	return files
}

// Files gives the text of each file that Digest covers, by name.
func (p *Policy) Files() map[string]string {
	rules := map[string]string{}
	for name, text := range p.files {
		if !strings.HasSuffix(name, "_test.rego") {
			rules[name] = text
		}
	}
	return rules
}

// Read returns the text of the default files and the site's own, by name, or those that the site has pinned.
func Read(s *site.Site) (map[string]string, error) {
	if s.Policy != nil {
		return s.Policy, nil
	}
	files := Defaults()
	return files, readFolder(s.Path(Folder), files)
}

// readFolder follows links, and fails on one that leads nowhere: to pass over it would drop a site's denials unseen.
func readFolder(dir string, into map[string]string) error {
	if _, err := os.Lstat(dir); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err := readRego(os.DirFS(dir), ".", into); err != nil {
		return fmt.Errorf("read %s: %w", dir, err)
	}
	return nil
}

func readRego(dir fs.FS, name string, into map[string]string) error {
	info, err := fs.Stat(dir, name)
	switch {
	case err != nil:
		return err
	case info.IsDir():
		return readEach(dir, name, into)
	case !strings.EqualFold(path.Ext(name), ".rego"):
		return nil
	case !info.Mode().IsRegular() || info.Size() > maxFileSize || len(into) >= maxFiles:
		return fmt.Errorf("%s: a policy has at most %d plain files of %d MiB", name, maxFiles, maxFileSize>>20)
	}
	text, err := fs.ReadFile(dir, name)
	into[name] = string(text)
	if at := loneCR.FindIndex(text); at != nil {
		return fmt.Errorf("%s: line %d ends in CR alone; save the file with LF or CRLF line ends", name, 1+strings.Count(into[name][:at[0]], "\n"))
	}
	return err
}

func readEach(dir fs.FS, folder string, into map[string]string) error {
	entries, err := fs.ReadDir(dir, folder)
	for _, e := range entries {
		if err == nil && !strings.HasPrefix(e.Name(), ".") {
			err = readRego(dir, path.Join(folder, e.Name()), into)
		}
	}
	return err
}
